/* client.h - the command line's HTTP client. It blocks, and keeps its connection open. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct http_client;

struct http_reply {
    int status;
    char *body; /* the caller frees it */
    size_t size;
    bool sent; /* despite a failure, so the server may have acted */
};

/* Each may be NULL. */
struct http_options {
    const char *unix_socket; /* takes every request */
    const char *authorities; /* a PEM file, in place of the system's */
    const char *token;
    bool negotiates; /* with the user's Kerberos ticket */
};

struct http_client *http_client_create(const struct http_options *options);
void http_client_destroy(struct http_client *client);

/* POSTs JSON, or GETs if it is NULL. Returns 0 for any status, or -1 with err set. */
int http_fetch(struct http_client *client, const char *url, const char *json,
               struct http_reply *reply, struct error *err);
