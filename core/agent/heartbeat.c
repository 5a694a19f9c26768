/* The agent's side of the conversation with its manager: register, heartbeat, leave. */
#include "agent/internal.h"
#include "base/clock.h"
#include "base/log.h"
#include "net/loop.h"

enum {
    RETRY_MS = 250,
    OVERDUE_MS = 1000, /* its manager may be frozen, or have lost its machine */
    HEALTH_REPORT_RETRY_MS = 5
};

static void on_heartbeat_timer(uv_timer_t *heartbeat_timer);

static void pulse_after(struct agent *agent, int64_t delay_ms)
{
    uv_timer_start(&agent->heartbeat_timer, on_heartbeat_timer, agent->has_changes ? 0 : delay_ms,
                   0);
}

void agent_report_soon(struct agent *agent)
{
    agent->has_changes = true;
    if (!agent->calling)
        pulse_after(agent, 0);
}

static void hang_up(struct agent *agent)
{
    if (agent->manager)
        rpc_client_destroy(agent->manager);
    agent->manager = NULL;
    agent->manager_is_known = false;
    agent->calling = false;
}

void agent_use_manager(struct agent *agent, int32_t index, struct rpc_client *client)
{
    hang_up(agent);
    agent->active = index;
    agent->manager = client;
    agent_report_soon(agent);
}

/* Returns the manager's reply, or NULL after arranging to try again. */
static void *take_reply(struct agent *agent, const struct rpc_result *result,
                        const ProtobufCMessageDescriptor *type)
{
    struct error why = {"its reply is malformed"};
    void *reply = NULL;

    agent->calling = false;
    fencing_note_result(agent, result);
    if (result->failure)
        error_set(&why, "%s", result->failure);
    else if (agent->manager_is_known || managers_check(agent, agent->manager, &why) == 0)
        reply = message_unpack(type, result->reply.data, result->reply.len);
    agent->manager_is_known = reply != NULL;
    if (reply) {
        managers_end_search(agent);
    } else {
        const struct manager_address *manager = &agent->settings.managers[agent->active];

        if (!agent->complained) {
            log_warn("cannot work for the manager at %s:%d: %s; will keep trying", manager->host,
                     manager->port, why.text);
            managers_search_after(agent, 0);
        }
        hang_up(agent);
        agent->has_changes = agent->stopping && agent->running == 0;
        pulse_after(agent, RETRY_MS);
    }
    agent->complained = !reply;
    return reply;
}

static void call(struct agent *agent, const char *method, const void *request,
                 rpc_callback *callback)
{
    ProtobufCBinaryData packed = message_pack(request);

    if (!agent->manager)
        agent->manager = managers_dial(agent, agent->active);
    if (!agent->complained)
        managers_search_after(agent, OVERDUE_MS);
    agent->calling = true;
    agent->called_at = clock_now();
    agent->has_changes = false;
    rpc_client_call(agent->manager, method, packed.data, packed.len, callback, agent);
    free(packed.data);
}

static void dismiss(struct agent *agent, const char *why)
{
    free(agent->failure);
    agent->failure = text_format("the manager turned this node away: %s", why ? why : "");
    agent->registered = false;
    agent_stop(agent);
}

static bool take_key(const struct agent *agent, struct secret *secret, const Wire__MasterKey *wire)
{
    if (!secret_from_wire(secret, wire))
        return false;
    if (agent->settings.cluster_key.size > 0)
        secret_mask(secret, &agent->settings.cluster_key);
    return true;
}

static void on_registered(void *context, const struct rpc_result *result)
{
    struct agent *agent = context;
    Wire__RegisterNodeReply *reply =
        take_reply(agent, result, &wire__register_node_reply__descriptor);

    if (!reply)
        return;
    if (reply->action == WIRE__NODE_ACTION__NORMAL &&
        take_key(agent, &agent->node_key, reply->node_key) &&
        take_key(agent, &agent->container_key, reply->container_key)) {
        agent->registered = true;
        agent->response_id = 0;
        agent->registration = reply->registration;
        agent->manager_clock_offset = reply->steady_time - clock_now();
        if (reply->has_expiry_ms)
            agent->fencing.expiry_ms = reply->expiry_ms;
        fencing_note_heard(agent);
        log_info("agent %s is registered", agent->address);
        pulse_after(agent, 0);
    } else {
        dismiss(agent, reply->diagnostics);
    }
    message_free(reply);
}

static size_t count_current(const struct agent *agent)
{
    const struct task *task;
    size_t count;

    DL_COUNT(agent->current, task, count);
    return count;
}

static void register_node(struct agent *agent)
{
    Wire__RegisterNodeRequest request = WIRE__REGISTER_NODE_REQUEST__INIT;
    size_t count = count_current(agent);
    Wire__NodeContainer *descriptions = NEW_ARRAY(Wire__NodeContainer, count);
    struct wire_resource total;
    const struct task *task;
    Wire__Devices devices;
    Wire__ReportedLabels labels = WIRE__REPORTED_LABELS__INIT;
    Wire__ReportedLabels__Label label = WIRE__REPORTED_LABELS__LABEL__INIT;

    label.name = (char *)agent->settings.label;
    labels.list = (Wire__ReportedLabels__Label *[]){&label};
    labels.n_list = label.name && label.name[0];
    request.labels = label.name ? &labels : NULL;
    request.node = &agent->id;
    request.total = resource_to_wire(&total, &agent->settings.total, &agent->settings.cluster);
    request.version = "heddle";
    request.devices = devices_describe(&devices, agent);
    request.containers = NEW_ARRAY(Wire__NodeContainer *, count);
    DL_FOREACH (agent->current, task) {
        Wire__NodeContainer *description = &descriptions[request.n_containers];

        task_describe(description, task);
        request.containers[request.n_containers++] = description;
    }
    request.apps = apps_list(agent, &request.n_apps);
    call(agent, "registerNodeManager", &request, on_registered);
    free(request.apps);
    free(request.containers);
    free(descriptions);
}

static void obey(struct agent *agent, const Wire__HeartbeatReply *reply)
{
    struct task *task;

    for (size_t i = 0; i < reply->n_to_stop; i++) {
        if ((task = task_find(agent, reply->to_stop[i])))
            task_stop(task, EXIT_ABORTED);
    }
    for (size_t i = 0; i < reply->n_to_forget; i++) {
        if ((task = task_find(agent, reply->to_forget[i])))
            task_forget(task);
    }
    for (size_t i = 0; i < reply->n_finished_apps; i++)
        apps_finish(agent, reply->finished_apps[i]);
    agent->response_id = reply->response_id;
    agent->manager_clock_offset = reply->steady_time - clock_now();
    tasks_purge(agent);
}

static void on_heartbeat(void *context, const struct rpc_result *result)
{
    struct agent *agent = context;
    Wire__HeartbeatReply *reply = take_reply(agent, result, &wire__heartbeat_reply__descriptor);

    if (!reply)
        return;
    if (reply->action == WIRE__NODE_ACTION__NORMAL) {
        fencing_note_heard(agent);
        obey(agent, reply);
        pulse_after(agent, reply->interval_ms > 0 ? reply->interval_ms : RETRY_MS);
    } else if (reply->action == WIRE__NODE_ACTION__RESYNC) {
        agent->registered = false;
        pulse_after(agent, 0);
    } else {
        dismiss(agent, reply->diagnostics);
    }
    message_free(reply);
}

/* Sets the list, and returns what it points to. The caller frees both. */
static struct task_status *list_statuses(struct agent *agent, Wire__ContainerStatus ***list,
                                         size_t *count)
{
    struct task *task = agent->current;

    *count = count_current(agent);
    *list = NEW_ARRAY(Wire__ContainerStatus *, *count);

    struct task_status *statuses = NEW_ARRAY(struct task_status, *count);

    for (size_t i = 0; i < *count; i++, task = task->next)
        (*list)[i] = task_status(&statuses[i], task);
    return statuses;
}

static void send_heartbeat(struct agent *agent)
{
    Wire__HeartbeatRequest request = WIRE__HEARTBEAT_REQUEST__INIT;
    Wire__NodeStatus status = WIRE__NODE_STATUS__INIT;
    struct task_status *statuses = list_statuses(agent, &status.containers, &status.n_containers);
    Wire__Devices devices;

    request.devices = devices_describe(&devices, agent);
    status.node = &agent->id;
    status.response_id = agent->response_id;
    request.status = &status;
    request.registration = agent->registration;
    request.apps = apps_list(agent, &request.n_apps);

    struct health_report *report = health_report_add(agent, &request);

    call(agent, "nodeHeartbeat", &request, on_heartbeat);
    health_report_free(report);
    free(request.apps);
    free(status.containers);
    free(statuses);
}

static void on_left(void *context, const struct rpc_result *result)
{
    struct agent *agent = context;

    (void)result;
    hang_up(agent);
    managers_end_search(agent);
    agent->stopped = true;
    loop_stop();
}

static void leave(struct agent *agent)
{
    Wire__UnregisterNodeRequest request = WIRE__UNREGISTER_NODE_REQUEST__INIT;
    struct task_status *statuses = list_statuses(agent, &request.ended, &request.n_ended);

    request.node = &agent->id;
    request.registration = agent->registration;
    if (agent->registered)
        call(agent, "unRegisterNodeManager", &request, on_left);
    else
        on_left(agent, NULL);
    agent->registered = false;
    free(request.ended);
    free(statuses);
}

static void on_heartbeat_timer(uv_timer_t *heartbeat_timer)
{
    struct agent *agent = OWNER_OF(heartbeat_timer, struct agent, heartbeat_timer);

    if (agent->calling || agent->stopped)
        return;
    if (agent->stopping && agent->running == 0)
        leave(agent);
    else if (agent->stopping)
        agent->has_changes = false; /* the last container to end brings the next heartbeat */
    else if (agent->registered)
        send_heartbeat(agent);
    else if (health_report_is_ready(agent))
        register_node(agent);
    else
        uv_timer_start(heartbeat_timer, on_heartbeat_timer, HEALTH_REPORT_RETRY_MS, 0);
}

void heartbeat_init(struct agent *agent)
{
    uv_timer_init(uv_default_loop(), &agent->heartbeat_timer);
}
