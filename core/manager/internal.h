/* internal.h - what the manager's files share. */
#pragma once
#include <utlist.h>
#include <uv.h>

#include "base/memory.h"
#include "manager/history.h"
#include "manager/manager.h"
#include "master.pb-c.h"
#include "rpc/channel.h"
#include "rpc/records.h"
#include "rpc/server.h"

struct manager {
    struct engine_listener listener;
    struct manager_settings settings;
    struct engine *engine;
    struct secret master_key, node_key, container_key;
    struct event *inbox, *current;
    uv_timer_t alarm;
    int64_t next_tick;
    struct master *expected; /* masters that must be heard from, the longest silent first */
    struct lease *unstarted; /* containers that no node has reported yet, oldest first */
    struct history history;
};

/* A container's owner_data. */
struct lease {
    struct container *container;
    bool delivered;            /* its master has been told of it */
    bool started;              /* its node has reported it */
    int32_t reported_in;       /* the response id of that node's last heartbeat to do so */
    struct lease *prev, *next; /* in manager->unstarted */
    struct lease *undelivered_prev, *undelivered_next;
};

/* A container whose end its master has yet to hear of. */
struct ending {
    int64_t number;
    int32_t exit_code;
    char *why;
    bool delivered;
    struct request request; /* to ask again for one that was never delivered */
    struct ending *prev, *next;
};

/* A node on which an application has had a container. */
struct visit {
    char *host;
    int32_t port;
    int64_t serial;        /* of the node */
    int32_t token_attempt; /* the last attempt that was given a token for it */
    UT_hash_handle hh;
};

/* An application's owner_data. */
struct master {
    struct app *app;
    int64_t submitter_uid;
    bool registered, expected;
    int64_t last_heard;
    int32_t response_id;
    ProtobufCBinaryData last_reply;
    float progress;
    struct lease *undelivered;
    struct ending *endings;
    struct visit *visits;
    struct master *prev, *next;
};

/* Response ids count up, and wrap at 2^31. */
static inline int32_t following(int32_t response_id)
{
    return (int32_t)(((uint32_t)response_id + 1) & INT32_MAX);
}

/* manager.c */
void manager_post(struct manager *manager, struct event event, const void *text, size_t size);

/* Returns true if it stopped with work left. */
bool manager_schedule(struct manager *manager);
void manager_post_call(void *manager, struct rpc_call *call);

/* tracker.c */
void tracker_handle(void *context, struct rpc_call *call);
void tracker_node_removed(struct engine_listener *listener, struct node *node, const char *why);
void tracker_note_finished_app(struct node *node, int32_t app, int64_t not_before);

/* masters.c */
void masters_placed(struct engine_listener *listener, struct container *container);
void masters_ended(struct engine_listener *listener, struct container *container, const char *why);
void masters_expire(struct manager *manager);
struct visit *master_visit(struct master *master, const struct node *node);
void master_forget_endings(struct master *master);

/* allocate.c */
void allocate_handle(void *context, struct rpc_call *call);
const struct secret *allocate_judge(void *context, ProtobufCBinaryData identifier);

/* grants.c */
struct grant {
    Wire__Container message;
    struct wire_id id;
    struct wire_resource size;
    Wire__NodeId node;
    Wire__Priority priority;
    Wire__Token token;
};

struct container_key key_of(const struct manager *manager, const struct app *app, int64_t number);
void grant_fill(struct grant *grant, struct manager *manager, const struct container *container);
void grant_free(struct grant *grant);
Wire__Token grant_node_token(struct manager *manager, struct container_key key, const char *user,
                             Wire__NodeId *node, const char *service);
