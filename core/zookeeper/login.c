/* Saying who the client is, which it has to on each connection: by Kerberos, and by passwords. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "zookeeper/internal.h"

static enum zookeeper_result call(struct zookeeper *client, enum opcode opcode,
                                  struct jute_writer *request, struct jute_reader *reply,
                                  struct error *err)
{
    int32_t code;

    if (!connection_send(client, opcode, request, err) ||
        !connection_receive(client, &code, reply, err))
        return ZOOKEEPER_UNREACHABLE;
    if (code == 0)
        return ZOOKEEPER_OK;
    error_set(err, opcode == OP_SASL ? "it refuses the Kerberos ticket; see heddle.zk.sasl"
                                     : "it refuses a scheme or a password; see hadoop.zk.auth");
    return ZOOKEEPER_REFUSED;
}

/* Replaces the message with the server's answer. */
static enum zookeeper_result exchange(struct zookeeper *client, struct kerberos_message *message,
                                      struct error *err)
{
    struct jute_writer request = {0};
    struct jute_reader reply;

    jute_put_bytes(&request, message->size > 0 ? message->bytes : "", message->size);

    enum zookeeper_result result = call(client, OP_SASL, &request, &reply, err);

    if (result == ZOOKEEPER_OK)
        message->bytes = jute_get_bytes(&reply, &message->size);
    return result;
}

static enum zookeeper_result blame_ticket(const char *server, struct error *err)
{
    struct error why = *err;

    error_set(err, "no ticket for %s: %.1000s; see heddle.zk.sasl", server, why.text);
    return ZOOKEEPER_REFUSED;
}

/* SASL's GSSAPI: each side proves itself, the server offers protection, and the client declines. */
static enum zookeeper_result converse(struct zookeeper *client, struct kerberos *kerberos,
                                      const char *server, struct error *err)
{
    struct kerberos_message message = {0};
    enum zookeeper_result result = ZOOKEEPER_OK;

    while (result == ZOOKEEPER_OK && !kerberos_other(kerberos)) {
        if (kerberos_step(kerberos, &message, err) < 0)
            return blame_ticket(server, err);
        result = exchange(client, &message, err);
    }
    if (result != ZOOKEEPER_OK)
        return result;
    if (kerberos_unwrap(kerberos, false, &message, err) < 0 ||
        kerberos_name_layers(kerberos, SASL_NO_PROTECTION, &message, err) < 0)
        return blame_ticket(server, err);
    return exchange(client, &message, err);
}

static char *principal_of_server(const char *pattern, const char *host)
{
    const char *wildcard = strstr(pattern, "_HOST");

    if (!wildcard)
        return text_copy(pattern);

    char *name = kerberos_name_of_address(host);
    char *principal = text_format("%.*s%s%s", (int)(wildcard - pattern), pattern, name,
                                  wildcard + strlen("_HOST"));

    free(name);
    return principal;
}

static enum zookeeper_result show_ticket(struct zookeeper *client, const char *host,
                                         struct error *err)
{
    char *server = principal_of_server(client->settings.server_principal, host);
    struct kerberos *kerberos = kerberos_begin(&client->settings.kerberos, server);
    enum zookeeper_result result = converse(client, kerberos, server, err);

    kerberos_end(kerberos);
    free(server);
    return result;
}

enum zookeeper_result login_perform(struct zookeeper *client, const char *host, struct error *err)
{
    const struct zookeeper_settings *settings = &client->settings;
    enum zookeeper_result result =
        settings->kerberos.keytab ? show_ticket(client, host, err) : ZOOKEEPER_OK;

    for (int32_t i = 0; i < settings->login_count && result == ZOOKEEPER_OK; i++) {
        struct jute_writer request = {0};
        struct jute_reader reply;

        jute_put_int(&request, 0); /* a type, which is unused */
        jute_put_text(&request, settings->logins[i].scheme);
        jute_put_text(&request, settings->logins[i].secret);
        result = call(client, OP_AUTH, &request, &reply, err);
    }
    return result;
}
