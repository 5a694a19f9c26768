/* internal.h - what the agent's files share. */
#pragma once
#include <utlist.h>
#include <uv.h>

#include "agent/agent.h"
#include "base/memory.h"
#include "node.pb-c.h"
#include "rpc/channel.h"
#include "rpc/client.h"
#include "rpc/records.h"
#include "rpc/server.h"

enum {
    EXIT_STOPPED_BY_MASTER = -105,
    MAX_COMPLAINT = 1024
};

/* A container. After it ends it is remembered until its token expires, so that the token cannot
 * be used twice. */
struct task {
    struct agent *agent;
    struct container_key key;
    int64_t token_expires;
    uv_process_t supervisor;
    uv_pipe_t lifeline; /* closing it, or the agent's death, stops the container */
    uv_pipe_t complaints;
    int open_handles; /* 0 once it has ended */
    bool stopping;
    bool forgotten; /* the manager needs to hear no more of it */
    int32_t exit_code, exit_code_if_stopped;
    char complaint[MAX_COMPLAINT];
    struct task *prev, *next;
    UT_hash_handle hh;
};

struct agent {
    struct agent_settings settings;
    Wire__NodeId id;
    char *address;
    int64_t manager_uid; /* or PEER_ELSEWHERE */

    struct rpc_client *manager; /* NULL between connections */
    bool manager_is_known;      /* on this connection */
    bool registered, calling, has_news, complained;
    int32_t response_id;
    int64_t cluster_timestamp;
    struct secret node_key, container_key;
    uv_timer_t pulse, log_sweep;

    struct task *tasks;           /* by key */
    struct task *current, *spent; /* those that the manager hears of, and the others */
    int running;
    bool stopping, stopped;
    char *failure;
};

/* agent.c: something changed, and the manager should hear now. */
void agent_report_soon(struct agent *agent);

/* service.c */
void service_handle(void *context, struct rpc_call *call);
const struct secret *service_judge(void *context, ProtobufCBinaryData identifier);

/* orders.c: returns the packed Orders for a container's supervisor; NULL data with err set. */
ProtobufCBinaryData orders_compose(const struct agent *agent, const Wire__LaunchContext *context,
                                   const Wire__ContainerTokenIdentifier *granted,
                                   struct error *err);

/* tasks.c */
struct task_status {
    Wire__ContainerStatus message;
    struct wire_id id;
};

struct task *task_find(const struct agent *agent, const Wire__ContainerId *id);

/* Takes over the orders. A supervisor that cannot be started is a container that failed. */
void task_start(struct agent *agent, const Wire__ContainerTokenIdentifier *granted,
                ProtobufCBinaryData orders);
void task_stop(struct task *task, int32_t exit_code);
void task_forget(struct task *task);
Wire__ContainerStatus *task_status(struct task_status *status, struct task *task);
void tasks_purge(struct agent *agent);

/* logs.c */
char *logs_directory(const struct agent *agent, struct container_key key);
void logs_read(struct agent *agent, struct rpc_call *call, const Wire__ReadLogRequest *request);
void logs_start_sweeping(struct agent *agent);
