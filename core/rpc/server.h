/* server.h - a Hadoop RPC server for one protocol. It lasts as long as the process. */
#pragma once
#include "rpc/call.h"
#include "rpc/sasl.h"

#define YARN_PROTOCOL(name) "org.apache.hadoop.yarn." name "PB"

struct rpc_service {
    const char *protocol;
    void (*handle)(void *context, struct rpc_call *call);
    token_judge *judge;   /* if set, every caller must hold a token, unless... */
    bool token_is_a_rank; /* ...it is optional, and whoever holds one is as good as trusted */
    void *context;
    const struct trust *trust;
};

/* Copies the service, and sets the endpoint's port if it was 0. Returns 0, or -1 with err set. */
int rpc_serve(const struct rpc_service *service, struct endpoint *endpoint, struct error *err);
