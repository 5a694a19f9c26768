#include "http/server.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "base/memory.h"

enum {
    MAX_BODY_SIZE = 4 * 1024 * 1024,
    MAX_CONNECTIONS = 8192
};

struct server {
    struct http_service service;
    struct MHD_Daemon *daemon;
    uv_poll_t poll;
    uv_timer_t timer;
    int32_t connections_ever;
};

struct visitor {
    struct peer peer;
    int32_t number;
    char *refusal;
};

struct exchange {
    struct http_request request;
    struct server *server;
    struct MHD_Connection *connection;
    char *body;
    bool too_large;
    struct MHD_Response *response;
    unsigned status;
};

static void on_timer(uv_timer_t *timer);

static void run(struct server *server)
{
    MHD_UNSIGNED_LONG_LONG timeout;

    uv_timer_stop(&server->timer);
    MHD_run(server->daemon);
    if (!uv_is_active((uv_handle_t *)&server->timer) &&
        MHD_get_timeout(server->daemon, &timeout) == MHD_YES)
        uv_timer_start(&server->timer, on_timer, timeout, 0);
}

static void on_timer(uv_timer_t *timer)
{
    run(OWNER_OF(timer, struct server, timer));
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    run(OWNER_OF(poll, struct server, poll));
}

void http_respond(struct http_request *request, unsigned status, const char *type, const char *body,
                  size_t size)
{
    struct exchange *exchange = (struct exchange *)request;

    exchange->status = status;
    exchange->response = MHD_create_response_from_buffer(size, (void *)body, MHD_RESPMEM_MUST_COPY);
    MHD_add_response_header(exchange->response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(exchange->response, "X-Content-Type-Options", "nosniff");
    MHD_resume_connection(exchange->connection);
    /* Nothing wakes the library after a resume, and the request would hang. */
    uv_timer_start(&exchange->server->timer, on_timer, 0, 0);
}

static void refuse(struct exchange *exchange, unsigned status, const char *why)
{
    http_respond(&exchange->request, status, "text/plain", why, strlen(why));
}

const char *http_header(const struct http_request *request, const char *name)
{
    const struct exchange *exchange = (const struct exchange *)request;

    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

const char *http_parameter(const struct http_request *request, const char *name)
{
    const struct exchange *exchange = (const struct exchange *)request;

    return MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, name);
}

static void receive(struct exchange *exchange, const char *bytes, size_t size)
{
    struct http_request *request = &exchange->request;

    exchange->too_large |= size > MAX_BODY_SIZE - request->body_size;
    if (exchange->too_large)
        return;
    exchange->body = memory_resize(exchange->body, request->body_size + size);
    memcpy(exchange->body + request->body_size, bytes, size);
    request->body = exchange->body;
    request->body_size += size;
}

static void dispatch(struct exchange *exchange)
{
    const struct http_service *service = &exchange->server->service;
    const struct visitor *visitor =
        MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
            ->socket_context;

    exchange->request.peer = visitor->peer;
    exchange->request.connection = visitor->number;
    MHD_suspend_connection(exchange->connection);
    if (visitor->refusal)
        refuse(exchange, MHD_HTTP_FORBIDDEN, visitor->refusal);
    else if (exchange->too_large)
        refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE, "a request may have at most 4 MB");
    else
        service->handle(service->context, &exchange->request);
}

/* Called for the headers, for each piece of the body, at its end, and again after a resume. */
static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **state)
{
    struct exchange *exchange = *state;

    (void)version;
    if (!exchange) {
        *state = exchange = NEW(struct exchange);
        exchange->request = (struct http_request){.method = method, .path = path, .body = ""};
        exchange->server = server;
        exchange->connection = connection;
    } else if (*upload_size > 0) {
        receive(exchange, upload, *upload_size);
        *upload_size = 0;
    } else if (exchange->response) {
        return MHD_queue_response(connection, exchange->status, exchange->response);
    } else {
        dispatch(exchange);
    }
    return MHD_YES;
}

static void on_completed(void *unused, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode why)
{
    struct exchange *exchange = *state;

    (void)unused;
    (void)connection;
    (void)why;
    if (!exchange)
        return;
    if (exchange->response)
        MHD_destroy_response(exchange->response);
    free(exchange->body);
    free(exchange);
    *state = NULL;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode event)
{
    struct server *server = context;
    struct visitor *visitor = *state;
    struct error why;

    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;

        *state = visitor = NEW(struct visitor);
        server->connections_ever = server->connections_ever % INT32_MAX + 1;
        visitor->number = server->connections_ever;
        if (peer_identify(fd, server->service.trust, &visitor->peer, &why) < 0)
            visitor->refusal = text_copy(why.text);
    } else {
        if (server->service.closed)
            server->service.closed(server->service.context, visitor->number);
        free(visitor->refusal);
        free(visitor);
    }
}

int http_serve(const struct http_service *service, int fd, struct error *err)
{
    struct server *server = NEW(struct server);
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, fd, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, service->idle_seconds, NULL},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_completed, NULL},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, server},
        {MHD_OPTION_END, 0, NULL},
    };

    server->service = *service;
    server->daemon =
        MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request,
                         server, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    if (!server->daemon) {
        free(server);
        return error_set(err, "cannot start an HTTP server");
    }
    uv_timer_init(uv_default_loop(), &server->timer);
    uv_poll_init(uv_default_loop(), &server->poll,
                 MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    uv_poll_start(&server->poll, UV_READABLE, on_ready);
    return 0;
}
