/* endpoint.h - addresses to listen on. Like Hadoop, Heddle speaks IPv4. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum {
    IP_TEXT_SIZE = 16
};

struct endpoint {
    char ip[IP_TEXT_SIZE];
    int32_t port;
};

/* Blocks: it is for start-up and for worker threads. Returns 0, or -1 with err set. */
int endpoint_resolve(const char *host, struct endpoint *endpoint, struct error *err);

/* Whether its address is one of this machine's. */
bool endpoint_is_local(const struct endpoint *endpoint);

/* Returns a listening socket, and sets the port if it was 0. Returns -1 with err set. */
int endpoint_listen(struct endpoint *endpoint, struct error *err);

/* Unix sockets. The directory's path may be of any length. Anyone may connect: callers are told
 * apart by their credentials. Returns -1 with err set, also if another process listens there. */
int endpoint_listen_locally(const char *directory, const char *name, struct error *err);

/* A short path that leads to the same socket for as long as the process lives. The caller frees
 * it. Returns NULL with err set. */
char *endpoint_local_path(const char *directory, const char *name, struct error *err);
