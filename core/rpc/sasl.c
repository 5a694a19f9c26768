#include "rpc/sasl.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "base/memory.h"
#include "rpc/digest_layer.h"

enum {
    NONCE_SIZE = 24,
    HEX_SIZE = 2 * MD5_SIZE + 1,
};

#define REALM "default"
#define FIRST_USE "00000001"
#define CIPHER "3des"
#define SPACE " \t\r\n"

enum directive {
    USERNAME,
    NONCE,
    CNONCE,
    QOP,
    URI,
    RESPONSE,
    RSPAUTH,
    CIPHERS,
    DIRECTIVES
};

static const char *const DIRECTIVE_NAMES[] = {"username",   "nonce",    "cnonce",  "qop",
                                              "digest-uri", "response", "rspauth", "cipher"};
static const char *const QOP_NAMES[] = {[PROTECTION_AUTHENTICATION] = "auth",
                                        [PROTECTION_INTEGRITY] = "auth-int",
                                        [PROTECTION_PRIVACY] = "auth-conf"};

struct sasl {
    token_key_finder *find_token_key; /* NULL in a client */
    void *context;
    uint8_t allowed, chosen; /* protections */
    int steps;
    char *nonce, *name, *password;
    char servers_proof[HEX_SIZE];
    ProtobufCBinaryData identifier;
    char *output;
    struct digest_layer *layer;
};

static char *in_base64(ProtobufCBinaryData bytes)
{
    char *text = NEW_ARRAY(char, (bytes.len + 2) / 3 * 4 + 1);

    EVP_EncodeBlock((uint8_t *)text, bytes.data, (int)bytes.len);
    return text;
}

/* Its length is 0 if the text is malformed. */
static ProtobufCBinaryData from_base64(const char *text)
{
    size_t length = strlen(text), padding = length - strcspn(text, "=");
    uint8_t *bytes = NEW_ARRAY(uint8_t, length + 1);
    int size = EVP_DecodeBlock(bytes, (const uint8_t *)text, (int)length);

    return (ProtobufCBinaryData){size > (int)padding ? (size_t)size - padding : 0, bytes};
}

static struct sasl *create(uint8_t protections)
{
    struct sasl *sasl = NEW(struct sasl);
    uint8_t nonce[NONCE_SIZE];

    if (uv_random(NULL, NULL, nonce, sizeof nonce, 0, NULL) < 0)
        abort();
    sasl->nonce = in_base64((ProtobufCBinaryData){sizeof nonce, nonce});
    sasl->allowed = protections ? protections : PROTECTION_AUTHENTICATION;
    return sasl;
}

struct sasl *sasl_server(token_key_finder *find_token_key, void *context, uint8_t protections)
{
    struct sasl *sasl = create(protections);

    sasl->find_token_key = find_token_key;
    sasl->context = context;
    return sasl;
}

struct sasl *sasl_client(const Wire__Token *token, uint8_t protections)
{
    struct sasl *sasl = create(protections);

    sasl->name = in_base64(token->identifier);
    sasl->password = in_base64(token->password);
    return sasl;
}

void sasl_destroy(struct sasl *sasl)
{
    if (!sasl)
        return;
    digest_layer_destroy(sasl->layer);
    free(sasl->nonce);
    free(sasl->name);
    free(sasl->password);
    free(sasl->identifier.data);
    free(sasl->output);
    free(sasl);
}

/* Cuts the text up. A directive that is absent is empty. None of Hadoop's values needs an escape.
 */
static void read_directives(char *text, const char *values[DIRECTIVES])
{
    for (size_t i = 0; i < DIRECTIVES; i++)
        values[i] = "";
    while (text && strchr(text, '=')) {
        text += strspn(text, "," SPACE);

        const char *name = strsep(&text, "=");
        bool is_quoted = *text == '"';

        text += is_quoted;

        const char *value = strsep(&text, is_quoted ? "\"" : "," SPACE);

        for (size_t i = 0; i < DIRECTIVES; i++)
            values[i] = strcasecmp(name, DIRECTIVE_NAMES[i]) == 0 ? value : values[i];
    }
}

static bool is_listed(const char *list, const char *word)
{
    for (; *list; list += strspn(list, "," SPACE)) {
        size_t length = strcspn(list, "," SPACE);

        if (length == strlen(word) && strncmp(list, word, length) == 0)
            return true;
        list += length;
    }
    return false;
}

/* Of those that the other side names, the strongest that is allowed; or 0. */
static uint8_t choose(const struct sasl *sasl, const char *const values[DIRECTIVES])
{
    uint8_t named = values[QOP][0] ? 0 : PROTECTION_AUTHENTICATION;

    for (size_t each = 1; each < COUNT_OF(QOP_NAMES); each *= 2)
        named |= is_listed(values[QOP], QOP_NAMES[each]) ? each : 0;
    if (!is_listed(values[CIPHERS], CIPHER))
        named &= ~PROTECTION_PRIVACY;
    return protection_strongest(named & sasl->allowed);
}

static void to_hex(const uint8_t hash[MD5_SIZE], char hex[HEX_SIZE])
{
    for (size_t i = 0; i < MD5_SIZE; i++)
        snprintf(hex + 2 * i, HEX_SIZE - 2 * i, "%02x", hash[i]);
}

/* Takes over the text. */
static void hash_text(const uint8_t *key, char *text, uint8_t hash[MD5_SIZE])
{
    digest_hash(key, text, hash);
    free(text);
}

static void prove(const struct sasl *sasl, const uint8_t session_key[MD5_SIZE], const char *method,
                  const char *const values[DIRECTIVES], char proof[HEX_SIZE])
{
    const char *filler =
        sasl->chosen == PROTECTION_AUTHENTICATION ? "" : ":00000000000000000000000000000000";
    char key[HEX_SIZE], subject[HEX_SIZE];
    uint8_t hash[MD5_SIZE];

    to_hex(session_key, key);
    hash_text(NULL, text_format("%s:%s%s", method, values[URI], filler), hash);
    to_hex(hash, subject);
    hash_text(NULL,
              text_format("%s:%s:" FIRST_USE ":%s:%s:%s", key, values[NONCE], values[CNONCE],
                          QOP_NAMES[sasl->chosen], subject),
              hash);
    to_hex(hash, proof);
}

/* Works out both sides' proofs, and the keys of what follows. */
static void agree(struct sasl *sasl, const char *const values[DIRECTIVES],
                  char clients_proof[HEX_SIZE])
{
    uint8_t secret[MD5_SIZE], session_key[MD5_SIZE];

    hash_text(NULL, text_format("%s:" REALM ":%s", values[USERNAME], sasl->password), secret);
    hash_text(secret, text_format(":%s:%s", values[NONCE], values[CNONCE]), session_key);
    prove(sasl, session_key, "AUTHENTICATE", values, clients_proof);
    prove(sasl, session_key, "", values, sasl->servers_proof);
    if (sasl->chosen != PROTECTION_AUTHENTICATION)
        sasl->layer = digest_layer_create(session_key, !sasl->find_token_key,
                                          sasl->chosen == PROTECTION_PRIVACY);
}

static bool is_proof(const char *given, const char expected[HEX_SIZE])
{
    return strlen(given) == HEX_SIZE - 1 && CRYPTO_memcmp(given, expected, HEX_SIZE) == 0;
}

static enum sasl_outcome challenge(struct sasl *sasl)
{
    char qops[32], *end = qops;

    for (size_t each = 1; each < COUNT_OF(QOP_NAMES); each *= 2) {
        if (sasl->allowed & each)
            end = stpcpy(stpcpy(end, end == qops ? "" : ","), QOP_NAMES[each]);
    }
    sasl->output = text_format(
        "realm=\"" REALM "\",nonce=\"%s\",qop=\"%s\",%scharset=utf-8,algorithm=md5-sess",
        sasl->nonce, qops, sasl->allowed & PROTECTION_PRIVACY ? "cipher=\"" CIPHER "\"," : "");
    return SASL_CONTINUE;
}

static enum sasl_outcome respond(struct sasl *sasl, const char *values[DIRECTIVES])
{
    char proof[HEX_SIZE];

    if (!(sasl->chosen = choose(sasl, values)))
        return SASL_UNPROTECTED;
    values[USERNAME] = sasl->name;
    values[CNONCE] = sasl->nonce;
    values[URI] = "/" REALM;
    agree(sasl, values, proof);
    sasl->output = text_format(
        "username=\"%s\",realm=\"" REALM "\",nonce=\"%s\",cnonce=\"%s\",nc=" FIRST_USE
        ",qop=%s,%sdigest-uri=\"%s\",response=%s,charset=utf-8",
        sasl->name, values[NONCE], sasl->nonce, QOP_NAMES[sasl->chosen],
        sasl->chosen == PROTECTION_PRIVACY ? "cipher=" CIPHER "," : "", values[URI], proof);
    return SASL_CONTINUE;
}

/* The proof is checked against this side's own nonce, whichever the response names. */
static enum sasl_outcome check_response(struct sasl *sasl, const char *values[DIRECTIVES])
{
    uint8_t password[PASSWORD_SIZE];
    char proof[HEX_SIZE];

    if (!(sasl->chosen = choose(sasl, values)))
        return SASL_UNPROTECTED;
    sasl->identifier = from_base64(values[USERNAME]);

    const struct secret *key = sasl->find_token_key(sasl->context, sasl->identifier);

    if (!key || key->size == 0)
        return SASL_FAILED;
    token_password(key, sasl->identifier, password);
    sasl->password = in_base64((ProtobufCBinaryData){sizeof password, password});
    values[NONCE] = sasl->nonce;
    agree(sasl, values, proof);
    if (!is_proof(values[RESPONSE], proof))
        return SASL_FAILED;
    sasl->output = text_format("rspauth=%s", sasl->servers_proof);
    return SASL_DONE;
}

enum sasl_outcome sasl_step(struct sasl *sasl, ProtobufCBinaryData input,
                            ProtobufCBinaryData *output)
{
    char *text = memory_copy(input.data, input.len);
    const char *values[DIRECTIVES];
    enum sasl_outcome outcome = SASL_FAILED;

    free(sasl->output);
    sasl->output = NULL;
    read_directives(text, values);
    if (sasl->steps == 0)
        outcome = sasl->find_token_key ? challenge(sasl) : respond(sasl, values);
    else if (sasl->steps == 1 && sasl->find_token_key)
        outcome = check_response(sasl, values);
    else if (sasl->steps == 1 && sasl->chosen && is_proof(values[RSPAUTH], sasl->servers_proof))
        outcome = SASL_DONE;
    sasl->steps++;
    free(text);
    *output =
        (ProtobufCBinaryData){sasl->output ? strlen(sasl->output) : 0, (uint8_t *)sasl->output};
    return outcome;
}

ProtobufCBinaryData sasl_identifier(const struct sasl *sasl)
{
    return sasl->identifier;
}

struct protector sasl_protector(const struct sasl *sasl)
{
    return digest_layer_protector(sasl->layer);
}
