/* client.h - the command line's HTTP client. It blocks, and keeps its connection open. */
#pragma once
#include <stddef.h>

#include "base/error.h"

struct http_client;

struct http_reply {
    int status;
    char *body; /* the caller frees it */
    size_t size;
};

/* With a path, every request goes to that Unix socket. */
struct http_client *http_client_create(const char *unix_socket);
void http_client_destroy(struct http_client *client);

/* POSTs JSON, or GETs if it is NULL. Returns 0 for any status, or -1 with err set. */
int http_fetch(struct http_client *client, const char *url, const char *json,
               struct http_reply *reply, struct error *err);
