/* client.h - a connection to a Hadoop RPC server, which carries one call at a time. */
#pragma once
#include "net/kerberos.h"
#include "net/peer.h"
#include "rpc/tokens.h"

struct rpc_client;

struct rpc_target {
    const char *host;
    int port;
    const char *protocol;
    const char *user;         /* who to claim to be, without a token */
    const Wire__Token *token; /* or NULL */

    uint8_t protections; /* as for sasl_client */

    /* In place of a token. Both must outlast the client. */
    const struct kerberos_identity *kerberos;
    const char *server_principal;
};

struct rpc_result {
    const char *failure; /* NULL on success */
    bool sent;           /* despite the failure, the server may have acted on the call */
    bool refused;        /* the failure is the server's answer to the call */
    ProtobufCBinaryData reply;
    bool no_listener; /* the server's machine refused the connection */
};

typedef void rpc_callback(void *context, const struct rpc_result *result);

/* Copies what it needs of the target. It connects at its first call. */
struct rpc_client *rpc_client_create(const struct rpc_target *target);

/* The callback runs once, and never before this returns. After any failure the client is good
 * only for destroying. */
void rpc_client_call(struct rpc_client *client, const char *method, const void *request,
                     size_t size, rpc_callback *callback, void *context);

/* Whether it is connected, as far as it has heard. */
bool rpc_client_is_open(const struct rpc_client *client);

/* Its socket, or -1 unless it is open. The client still owns it. */
int rpc_client_socket(const struct rpc_client *client);

/* Who the server is. Ask only after it has answered. Returns 0, or -1 with err set. */
int rpc_client_identify(struct rpc_client *client, const struct trust *trust, struct peer *peer,
                        struct error *err);

/* Drops a call in flight without a callback. May be called from a callback. */
void rpc_client_destroy(struct rpc_client *client);
