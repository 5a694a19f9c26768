#include "rpc/sasl.h"

#include <gsasl.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

struct sasl {
    Gsasl_session *session;
    token_key_finder *find_token_key;
    void *context;
    ProtobufCBinaryData identifier;
    char *output;
};

static void set_in_base64(Gsasl_session *session, Gsasl_property property,
                          ProtobufCBinaryData value)
{
    char *encoded;

    if (gsasl_base64_to((const char *)value.data, value.len, &encoded, NULL) != GSASL_OK)
        abort();
    gsasl_property_set(session, property, encoded);
    gsasl_free(encoded);
}

static int supply_password(Gsasl *library, Gsasl_session *session, Gsasl_property property)
{
    struct sasl *sasl = gsasl_session_hook_get(session);
    const char *name = gsasl_property_fast(session, GSASL_AUTHID);
    uint8_t password[PASSWORD_SIZE];

    (void)library;
    if (property != GSASL_PASSWORD || !name || !sasl->find_token_key || sasl->identifier.data)
        return GSASL_NO_CALLBACK;
    if (gsasl_base64_from(name, strlen(name), (char **)&sasl->identifier.data,
                          &sasl->identifier.len) != GSASL_OK)
        return GSASL_NO_CALLBACK;

    const struct secret *secret = sasl->find_token_key(sasl->context, sasl->identifier);

    if (!secret || secret->size == 0)
        return GSASL_NO_CALLBACK;
    token_password(secret, sasl->identifier, password);
    set_in_base64(session, GSASL_PASSWORD, (ProtobufCBinaryData){sizeof password, password});
    return GSASL_OK;
}

static struct sasl *start(int (*begin)(Gsasl *, const char *, Gsasl_session **))
{
    static Gsasl *library;
    struct sasl *sasl = NEW(struct sasl);

    if (!library && gsasl_init(&library) != GSASL_OK)
        abort();
    gsasl_callback_set(library, supply_password);
    if (begin(library, "DIGEST-MD5", &sasl->session) != GSASL_OK)
        abort();
    gsasl_session_hook_set(sasl->session, sasl);
    gsasl_property_set(sasl->session, GSASL_SERVICE, "");
    gsasl_property_set(sasl->session, GSASL_HOSTNAME, "default");
    gsasl_property_set(sasl->session, GSASL_REALM, "default");
    return sasl;
}

struct sasl *sasl_server(token_key_finder *find_token_key, void *context)
{
    struct sasl *sasl = start(gsasl_server_start);

    sasl->find_token_key = find_token_key;
    sasl->context = context;
    gsasl_property_set(sasl->session, GSASL_QOPS, "qop-auth");
    return sasl;
}

struct sasl *sasl_client(const Wire__Token *token)
{
    struct sasl *sasl = start(gsasl_client_start);

    gsasl_property_set(sasl->session, GSASL_QOP, "qop-auth");
    set_in_base64(sasl->session, GSASL_AUTHID, token->identifier);
    set_in_base64(sasl->session, GSASL_PASSWORD, token->password);
    return sasl;
}

void sasl_destroy(struct sasl *sasl)
{
    if (!sasl)
        return;
    gsasl_finish(sasl->session);
    gsasl_free(sasl->identifier.data);
    gsasl_free(sasl->output);
    free(sasl);
}

/* GNU SASL 2.2.0 follows a null pointer if a response has neither a realm nor a charset. So the
 * charset goes first, where no quotation can hide it, and the caller's own becomes a directive
 * that is ignored. The digest does not cover it, and names in base64 read the same in any. */
static char *with_charset(ProtobufCBinaryData response)
{
    char *own = memory_copy(response.data, response.len);
    char *charset = strstr(own, "charset=");

    if (charset)
        *charset = 'x';

    char *text = text_format("charset=utf-8,%s", own);

    free(own);
    return text;
}

enum sasl_outcome sasl_step(struct sasl *sasl, ProtobufCBinaryData input,
                            ProtobufCBinaryData *output)
{
    bool is_response = sasl->find_token_key && input.len > 0;
    char *text = is_response ? with_charset(input) : memory_copy(input.data, input.len);

    gsasl_free(sasl->output);
    sasl->output = NULL;

    int status = gsasl_step(sasl->session, text, strlen(text), &sasl->output, &output->len);

    free(text);
    output->data = (uint8_t *)sasl->output;
    if (status == GSASL_NEEDS_MORE)
        return SASL_CONTINUE;
    return status == GSASL_OK ? SASL_DONE : SASL_FAILED;
}

ProtobufCBinaryData sasl_identifier(const struct sasl *sasl)
{
    return sasl->identifier;
}
