/* handshake.h - a server's side of SASL: it offers what its port takes, a token or a Kerberos
 * ticket, and follows the caller's choice. */
#pragma once
#include "rpc.pb-c.h"
#include "rpc/server.h"

struct handshake;

/* Without a reply, the caller is to be refused with that exception. A reply of SUCCESS ends it. */
typedef void handshake_callback(void *context, const Wire__Sasl *reply, const char *exception,
                                const char *complaint);

/* It sets the caller's token or principal, which last as long as it does. */
struct handshake *handshake_create(const struct rpc_service *service, struct rpc_caller *caller,
                                   handshake_callback *callback, void *context);
void handshake_destroy(struct handshake *handshake); /* accepts NULL */

/* Calls back once, now or later. Until then it may not be used or destroyed. */
void handshake_take(struct handshake *handshake, const Wire__Sasl *request);

/* Once it has succeeded. */
struct protector handshake_protector(const struct handshake *handshake);

/* Why a caller is turned away before any handshake, or NULL. The caller frees it. */
char *handshake_refusal(const struct rpc_service *service, const struct peer *peer, bool has_sasl);
