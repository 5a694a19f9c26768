/* HTTP, as whole requests. A port's number stands for its socket, and the REPL is at port 1. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "http/server.h"
#include "seams.h"

struct request_of_user {
    struct http_request request;
    const char *user;
};

int endpoint_resolve(const char *host, struct endpoint *endpoint, struct error *err)
{
    (void)err;
    snprintf(endpoint->ip, sizeof endpoint->ip, "%s", host);
    return 0;
}

bool endpoint_is_local(const struct endpoint *endpoint)
{
    (void)endpoint;
    return true;
}

int endpoint_listen(struct endpoint *endpoint, struct error *err)
{
    (void)err;
    return endpoint->port;
}

int endpoint_listen_locally(const char *directory, const char *name, struct error *err)
{
    (void)directory;
    (void)name;
    (void)err;
    return 1;
}

int http_serve(const struct http_service *service, int fd, struct error *err)
{
    (void)err;
    effect_post((struct effect){"listen", memory_copy(service, sizeof *service), .number = fd});
    return 0;
}

void *seam_serve_request(void *subject, const char *path, const char *user, const char *body)
{
    const struct http_service *service = subject;
    struct request_of_user *held = NEW(struct request_of_user);

    held->user = text_copy(user);
    held->request = (struct http_request){
        .method = "POST",
        .path = text_copy(path),
        .body = text_copy(body),
        .body_size = strlen(body),
        .peer = {.uid = geteuid(), .ip = "127.0.0.1"},
    };
    service->handle(service->context, &held->request);
    return held;
}

const char *http_header(const struct http_request *request, const char *name)
{
    (void)request;
    (void)name;
    return NULL;
}

const char *http_parameter(const struct http_request *request, const char *name)
{
    return strcmp(name, "user.name") == 0 ? ((const struct request_of_user *)request)->user : NULL;
}

char *http_parameters(const struct http_request *request, size_t *size)
{
    (void)request;
    *size = 0;
    return text_copy("");
}

void http_respond(struct http_request *request, unsigned status, const char *type, const char *body,
                  size_t size)
{
    (void)type;
    effect_post((struct effect){"answer", request, status, .bytes = body, .size = size});
}
