/* internal.h - what the client's files share. All of it is for whoever holds the client's turn. */
#pragma once
#include <pthread.h>

#include "zookeeper/client.h"
#include "zookeeper/jute.h"

/* ZooKeeper's OpCode. */
enum opcode {
    OP_CREATE = 1,
    OP_DELETE = 2,
    OP_GET_DATA = 4,
    OP_SET_DATA = 5,
    OP_GET_CHILDREN = 8,
    OP_CHECK = 13,
    OP_MULTI = 14,
    OP_AUTH = 100,
    OP_SASL = 102,
    OP_CLOSE_SESSION = -11,
    OP_ERROR = -1,
};

struct zookeeper {
    struct zookeeper_settings settings;
    pthread_mutex_t turn;
    char *server_list;
    const char **servers; /* they point into the list */
    size_t server_count, next_server;
    const char *chroot;

    struct zookeeper_session own_session, *session;
    int32_t session_ms;
    int64_t last_zxid;

    int socket; /* -1 between connections */
    const char *server;
    int32_t requests;
    char *reply; /* the last */
};

/* connection.c: a failure of any of these closes the connection, and sets err. */

/* Tries each server once, unless it is connected. */
enum zookeeper_result connection_open(struct zookeeper *client, struct error *err);
void connection_close(struct zookeeper *client);

/* Frees the body's bytes. */
bool connection_send(struct zookeeper *client, enum opcode opcode, struct jute_writer *body,
                     struct error *err);

/* Sets ZooKeeper's error code. The body lasts until the next reply. */
bool connection_receive(struct zookeeper *client, int32_t *code, struct jute_reader *body,
                        struct error *err);

/* login.c */
enum zookeeper_result login_perform(struct zookeeper *client, const char *host, struct error *err);
