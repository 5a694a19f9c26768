/* server.h - a Hadoop RPC server. It lasts as long as the process. */
#pragma once
#include "net/kerberos.h"
#include "rpc/call.h"
#include "rpc/sasl.h"

#define YARN_PROTOCOL(name) "org.apache.hadoop.yarn." name "PB"

struct rpc_service {
    const char *protocol;
    const char *second_protocol; /* may be NULL */
    void (*handle)(void *context, struct rpc_call *call);
    void *context;

    /* If either is set, every caller must show a token or a ticket... */
    token_key_finder *find_token_key;
    const struct kerberos_identity *kerberos;

    /* ...except here, where whoever shows one is as good as trusted. */
    bool is_for_nodes;
    const char *node_principal; /* what a ticket has to fit there */

    const struct trust *trust;
};

/* Copies the service, and sets the endpoint's port if it was 0. Returns 0, or -1 with err set. */
int rpc_serve(const struct rpc_service *service, struct endpoint *endpoint, struct error *err);
