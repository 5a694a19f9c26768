/* Finding a server, resuming the session there, and frames. */
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "zookeeper/internal.h"

enum {
    MAX_REPLY_SIZE = 16 * 1024 * 1024,
    AUTH_REQUEST_ID = -4,

    /* In parts of a session: a server that hangs must leave time to turn to another. */
    CONNECT_PARTS = 10,
    REPLY_PARTS = 5,
};

void connection_close(struct zookeeper *client)
{
    if (client->socket >= 0)
        close(client->socket);
    client->socket = -1;
}

static bool fail(struct zookeeper *client, const char *why, struct error *err)
{
    error_set(err, "%s: %s", client->server, why);
    connection_close(client);
    return false;
}

static bool fail_by_errno(struct zookeeper *client, struct error *err)
{
    bool is_late = errno == EAGAIN || errno == EINPROGRESS;

    return fail(client, is_late ? "no answer in time" : strerror(errno), err);
}

static bool send_frame(struct zookeeper *client, const struct jute_writer *head,
                       const struct jute_writer *body, struct error *err)
{
    struct jute_writer frame = {0};
    size_t sent = 0;

    jute_put_int(&frame, (int32_t)(head->size + body->size));
    jute_put_raw(&frame, head->bytes, head->size);
    jute_put_raw(&frame, body->bytes, body->size);
    while (sent < frame.size) {
        ssize_t count = send(client->socket, frame.bytes + sent, frame.size - sent, MSG_NOSIGNAL);

        if (count < 0 && errno != EINTR)
            break;
        sent += count > 0 ? (size_t)count : 0;
    }

    bool is_sent = sent == frame.size || fail_by_errno(client, err);

    free(frame.bytes);
    return is_sent;
}

static bool receive_all(struct zookeeper *client, char *bytes, size_t size, struct error *err)
{
    for (size_t received = 0; received < size;) {
        ssize_t count = recv(client->socket, bytes + received, size - received, 0);

        if (count == 0)
            return fail(client, "it closed the connection", err);
        if (count < 0 && errno != EINTR)
            return fail_by_errno(client, err);
        received += count > 0 ? (size_t)count : 0;
    }
    return true;
}

static bool receive_frame(struct zookeeper *client, struct jute_reader *frame, struct error *err)
{
    char length[sizeof(int32_t)];

    if (!receive_all(client, length, sizeof length, err))
        return false;

    int32_t size = jute_get_int(&(struct jute_reader){length, .left = sizeof length});

    if (size <= 0 || size > MAX_REPLY_SIZE)
        return fail(client, "what answers there is not ZooKeeper", err);
    client->reply = memory_resize(client->reply, (size_t)size);
    *frame = (struct jute_reader){client->reply, .left = (size_t)size};
    return receive_all(client, client->reply, frame->left, err);
}

bool connection_send(struct zookeeper *client, enum opcode opcode, struct jute_writer *body,
                     struct error *err)
{
    struct jute_writer head = {0};

    client->requests = client->requests % INT32_MAX + 1;
    jute_put_int(&head, opcode == OP_AUTH ? AUTH_REQUEST_ID : client->requests);
    jute_put_int(&head, opcode);

    bool is_sent = send_frame(client, &head, body, err);

    free(head.bytes);
    free(body->bytes);
    return is_sent;
}

/* Replies come in the order of their requests, so their ids say nothing new. */
bool connection_receive(struct zookeeper *client, int32_t *code, struct jute_reader *body,
                        struct error *err)
{
    if (!receive_frame(client, body, err))
        return false;
    jute_get_int(body);

    int64_t zxid = jute_get_long(body);

    *code = jute_get_int(body);
    if (zxid > client->last_zxid)
        client->last_zxid = zxid;
    return !body->is_short || fail(client, "its reply is malformed", err);
}

static void set_timeout(int socket, int option, int32_t milliseconds)
{
    struct timeval time = {milliseconds / 1000, milliseconds % 1000 * 1000L};

    setsockopt(socket, SOL_SOCKET, option, &time, sizeof time);
}

static void set_timeouts(const struct zookeeper *client, int parts)
{
    set_timeout(client->socket, SO_SNDTIMEO, client->session_ms / parts);
    set_timeout(client->socket, SO_RCVTIMEO, client->session_ms / parts);
}

/* A server turns away a client that has seen later transactions than it has itself. */
static bool ask_for_session(struct zookeeper *client, struct error *err)
{
    struct zookeeper_session *session = client->session;
    struct jute_writer request = {0};
    struct jute_reader reply;
    size_t password_size;

    jute_put_int(&request, 0); /* the protocol's version */
    jute_put_long(&request, client->last_zxid);
    jute_put_int(&request, client->settings.session_ms);
    jute_put_long(&request, session->id);
    jute_put_bytes(&request, session->password, sizeof session->password);
    jute_put_bool(&request, false); /* a server without a quorum is of no use */

    bool is_answered = send_frame(client, &request, &(struct jute_writer){0}, err) &&
                       receive_frame(client, &reply, err);

    free(request.bytes);
    if (!is_answered)
        return false;
    jute_get_int(&reply);

    int32_t granted_ms = jute_get_int(&reply);
    int64_t id = jute_get_long(&reply);
    const char *password = jute_get_bytes(&reply, &password_size);

    if (password_size != sizeof session->password)
        return fail(client, "what answers there is not ZooKeeper", err);
    if (granted_ms <= 0) {
        *session = (struct zookeeper_session){0};
        return fail(client, "the session has expired", err);
    }
    memcpy(session->password, password, password_size);
    session->id = id;
    client->session_ms = granted_ms;
    return true;
}

static bool connect_to(struct zookeeper *client, const struct addrinfo *address, struct error *err)
{
    client->socket = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (client->socket < 0)
        return fail_by_errno(client, err);
    setsockopt(client->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    set_timeouts(client, CONNECT_PARTS);
    if (connect(client->socket, address->ai_addr, address->ai_addrlen) < 0)
        return fail_by_errno(client, err);
    set_timeouts(client, REPLY_PARTS);
    return ask_for_session(client, err);
}

static enum zookeeper_result try_server(struct zookeeper *client, struct error *err)
{
    const char *colon = strrchr(client->server, ':');
    char *host = colon ? memory_copy(client->server, (size_t)(colon - client->server))
                       : text_copy(client->server);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found = NULL;
    int status = getaddrinfo(host, colon ? colon + 1 : "2181", &hints, &found);
    enum zookeeper_result result = ZOOKEEPER_UNREACHABLE;

    if (status != 0)
        fail(client, gai_strerror(status), err);
    for (struct addrinfo *each = found; each && client->socket < 0; each = each->ai_next) {
        bool had_session = client->session->id != 0;

        if (!connect_to(client, each, err) && had_session && client->session->id == 0)
            connect_to(client, each, err);
    }
    if (client->socket >= 0)
        result = login_perform(client, host, err);
    if (result != ZOOKEEPER_OK)
        connection_close(client);
    if (found)
        freeaddrinfo(found);
    free(host);
    return result;
}

/* Between requests a server has nothing to say, so a connection that is readable has been closed.
 */
static bool is_connected(struct zookeeper *client)
{
    if (client->socket >= 0 && poll(&(struct pollfd){client->socket, POLLIN, 0}, 1, 0) > 0)
        connection_close(client);
    return client->socket >= 0;
}

enum zookeeper_result connection_open(struct zookeeper *client, struct error *err)
{
    enum zookeeper_result result = ZOOKEEPER_UNREACHABLE;
    struct error why = {"no server is named"};

    if (is_connected(client))
        return ZOOKEEPER_OK;
    for (size_t i = 0; i < client->server_count && result == ZOOKEEPER_UNREACHABLE; i++) {
        client->server = client->servers[client->next_server++ % client->server_count];
        result = try_server(client, &why);
    }
    if (result == ZOOKEEPER_UNREACHABLE)
        error_set(err, "ZooKeeper has no quorum, or cannot be reached (%.1000s)", why.text);
    else if (result != ZOOKEEPER_OK)
        error_set(err, "ZooKeeper at %s: %.1000s", client->server, why.text);
    return result;
}
