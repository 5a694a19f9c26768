/* server.h - an HTTP server whose handlers may answer later. It lasts as long as the process. */
#pragma once
#include <stddef.h>

#include "net/quota.h"

/* What a browser may do with a reply. */
enum page_kind {
    PAGE_OF_DATA,
    PAGE_OF_CONSOLE, /* it may run the console's own scripts, and call the manager */
    PAGE_OF_OTHERS,  /* it gets an origin of its own */
    PAGE_OF_APP,     /* it is on the proxy's own origin, and may open no frame or window there */
    PAGE_OF_ANYBODY, /* a page of any origin may read it */
};

struct http_request {
    const char *method, *path;
    const char *body;
    size_t body_size;
    struct peer peer; /* it may be a stranger */
    struct quota *quota;
    bool secure, is_for_proxy;
    int32_t connection; /* the same for all requests on one connection */

    /* A handler may set these, for http_respond to read. */
    const char *location, *authenticate, *refresh;
    const char *may_call; /* the sources that a page's scripts may call, divided by spaces */
    enum page_kind kind;
};

struct http_service {
    /* Answers each request exactly once, with http_respond. */
    void (*handle)(void *context, struct http_request *request);
    void (*closed)(void *context, int32_t connection); /* may be NULL */
    void *context;
    const struct trust *trust;
    bool is_for_proxy;
    unsigned idle_seconds;         /* 0: for ever */
    const char *certificate, *key; /* PEM, for HTTPS; they must outlive the server */
};

/* Copies the service and takes over a listening socket. Returns 0, or -1 with err set. */
int http_serve(const struct http_service *service, int fd, struct error *err);

/* These return NULL for what the request does not have. */
const char *http_header(const struct http_request *request, const char *name);
const char *http_parameter(const struct http_request *request, const char *name);

/* Each name and each value of the query, decoded, and followed by a NUL. The caller frees them. */
char *http_parameters(const struct http_request *request, size_t *size);

/* Copies the body. The request must not be used afterwards. */
void http_respond(struct http_request *request, unsigned status, const char *type, const char *body,
                  size_t size);

/* The same with the start of a file, which this takes over. */
void http_respond_with_file(struct http_request *request, unsigned status, const char *type, int fd,
                            size_t size);
