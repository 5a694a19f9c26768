/* The protocol that nodes speak. A heartbeat lists a node's containers, and the reply is worked
 * out from that list alone: stop what the engine does not know, and forget what has ended. */
#include "base/clock.h"
#include "base/log.h"
#include "manager/internal.h"
#include "rpc.pb-c.h"
#include "tracker.pb-c.h"

enum {
    MAX_ATTRIBUTES = 1000,
    MAX_HEALTH_REPORT = 1000,
    MAX_FINISHED_APPS_PER_REPLY = 256
};

struct finished_app {
    int32_t number;
    int64_t not_before;
    struct finished_app *prev, *next;
};

/* A node's owner_data. */
struct contact {
    int32_t response_id;
    ProtobufCBinaryData last_reply;
    int32_t http_port;
    char *health_report;
    struct finished_app *finished_apps;
};

int32_t manager_node_http_port(const struct node *node)
{
    return ((const struct contact *)node->owner_data)->http_port;
}

const char *manager_node_health(const struct node *node)
{
    const struct contact *contact = node->owner_data;

    return contact->health_report ? contact->health_report : "";
}

void tracker_note_finished_app(struct node *node, int32_t app, int64_t not_before)
{
    struct contact *contact = node->owner_data;
    struct finished_app *finished = NEW(struct finished_app);

    *finished = (struct finished_app){.number = app, .not_before = not_before};
    if (not_before == 0)
        DL_PREPEND(contact->finished_apps, finished);
    else
        DL_APPEND(contact->finished_apps, finished);
}

void tracker_node_removed(struct engine_listener *listener, struct node *node, const char *why)
{
    struct contact *contact = node->owner_data;
    struct finished_app *finished, *next;
    char *text = text_format("%s\n%s\n%s", node->address, why, node->rack->name);

    manager_post((struct manager *)listener, (struct event){.kind = EVENT_NODE_REMOVED}, text,
                 strlen(text));
    free(text);
    DL_FOREACH_SAFE (contact->finished_apps, finished, next)
        free(finished);
    free(contact->last_reply.data);
    free(contact->health_report);
    free(contact);
}

/* Their absence means that they have not changed. */
static void take_attributes(struct engine *engine, struct node *node,
                            const Wire__NodeAttributes *wire)
{
    if (!wire)
        return;

    uint32_t count = wire->n_list < MAX_ATTRIBUTES ? (uint32_t)wire->n_list : MAX_ATTRIBUTES;
    struct attribute *attributes = NEW_ARRAY(struct attribute, count);

    for (uint32_t i = 0; i < count; i++)
        attributes[i] = (struct attribute){wire->list[i]->key->name, wire->list[i]->value};
    engine_set_attributes(engine, node, attributes, count);
    free(attributes);
}

static struct node *add_node(struct manager *manager, const Wire__RegisterNodeRequest *request,
                             const char *rack, struct error *err)
{
    const struct engine_settings *settings = &manager->engine->settings;
    struct node_spec spec = {
        .host = request->node->host, .rack = rack, .label = "", .port = request->node->port};

    if (resource_from_wire(&spec.total, request->total, settings, err) < 0)
        log_warn("%s:%d: %s", spec.host, spec.port, err->text);
    if (spec.total.of[MEMORY] < settings->minimum.of[MEMORY] ||
        spec.total.of[VCORES] < settings->minimum.of[VCORES]) {
        error_set(err, "%s has less than yarn.scheduler.minimum-allocation-mb or -vcores",
                  spec.host);
        return NULL;
    }

    struct node *node = engine_add_node(manager->engine, &spec, err);

    if (node) {
        struct contact *contact = NEW(struct contact);

        contact->http_port = request->http_port;
        node->owner_data = contact;
        take_attributes(manager->engine, node, request->attributes);
        log_info("node %s joined in %s with %ld MB and %ld vcores", node->address, rack,
                 (long)spec.total.of[MEMORY], (long)spec.total.of[VCORES]);
    }
    return node;
}

void manager_register_node(struct manager *manager, struct rpc_call *call, const char *rack)
{
    Wire__RegisterNodeRequest *request = rpc_unpack(call, &wire__register_node_request__descriptor);
    Wire__RegisterNodeReply reply = WIRE__REGISTER_NODE_REPLY__INIT;
    Wire__MasterKey container_key = secret_to_wire(&manager->container_key);
    Wire__MasterKey node_key = secret_to_wire(&manager->node_key);
    struct error why;

    if (!request)
        return;
    if (add_node(manager, request, rack, &why)) {
        reply.container_key = &container_key;
        reply.node_key = &node_key;
        reply.cluster_timestamp = manager->engine->settings.cluster_timestamp;
    } else {
        reply.action = WIRE__NODE_ACTION__SHUTDOWN;
        reply.diagnostics = why.text;
    }
    rpc_reply(call, &reply);
    message_free(request);
}

static struct container *find_on_node(const struct manager *manager, const struct node *node,
                                      const Wire__ContainerId *id)
{
    struct container_key key = key_from_wire(id);
    const struct app *app = engine_find_app(manager->engine, key.app);

    if (!app || app->attempt != key.attempt ||
        key.cluster_timestamp != manager->engine->settings.cluster_timestamp)
        return NULL;

    struct container *container = engine_find_container(app, key.number);

    return container && container->node == node ? container : NULL;
}

static void note_running(struct manager *manager, struct lease *lease, int32_t response_id)
{
    if (!lease->started)
        DL_DELETE(manager->unstarted, lease);
    lease->started = true;
    lease->reported_in = response_id;
}

static void reconcile(struct manager *manager, struct node *node, const Wire__NodeStatus *status,
                      Wire__HeartbeatReply *reply)
{
    struct container *container, *next;

    for (size_t i = 0; i < status->n_containers; i++) {
        const Wire__ContainerStatus *reported = status->containers[i];

        container = find_on_node(manager, node, reported->id);
        if (reported->state == WIRE__CONTAINER_STATUS__STATE__COMPLETE) {
            if (container)
                engine_end_container(manager->engine, container, reported->exit_code,
                                     reported->diagnostics);
            reply->to_forget[reply->n_to_forget++] = reported->id;
        } else if (container) {
            note_running(manager, container->owner_data, reply->response_id);
        } else {
            reply->to_stop[reply->n_to_stop++] = reported->id;
        }
    }
    DL_FOREACH_SAFE (node->containers, container, next) {
        const struct lease *lease = container->owner_data;

        if (lease->started && lease->reported_in != reply->response_id)
            engine_end_container(manager->engine, container, EXIT_ABORTED,
                                 "Container no longer reported by its node");
    }
}

static void take_health(struct engine *engine, struct node *node, const Wire__NodeHealth *health)
{
    struct contact *contact = node->owner_data;
    bool healthy = !health || health->healthy;

    if (healthy != node->healthy)
        log_warn("node %s is %s", node->address, healthy ? "healthy again" : "unhealthy");
    free(contact->health_report);
    contact->health_report =
        healthy ? NULL : memory_copy(health->report, strnlen(health->report, MAX_HEALTH_REPORT));
    engine_heartbeat(engine, node, healthy);
}

static void process(struct manager *manager, struct node *node,
                    const Wire__HeartbeatRequest *request)
{
    struct engine *engine = manager->engine;
    struct contact *contact = node->owner_data;
    Wire__HeartbeatReply reply = WIRE__HEARTBEAT_REPLY__INIT;
    Wire__AppId apps[MAX_FINISHED_APPS_PER_REPLY], *app_pointers[MAX_FINISHED_APPS_PER_REPLY];
    struct finished_app *finished;

    contact->response_id = following(contact->response_id);
    reply.response_id = contact->response_id;
    reply.interval_ms = engine->settings.heartbeat_ms;
    reply.to_stop = NEW_ARRAY(Wire__ContainerId *, request->status->n_containers);
    reply.to_forget = NEW_ARRAY(Wire__ContainerId *, request->status->n_containers);
    reply.finished_apps = app_pointers;
    reconcile(manager, node, request->status, &reply);
    take_health(engine, node, request->status->health);
    take_attributes(engine, node, request->attributes);

    while ((finished = contact->finished_apps) && finished->not_before <= engine->now &&
           reply.n_finished_apps < MAX_FINISHED_APPS_PER_REPLY) {
        Wire__AppId *id = &apps[reply.n_finished_apps];

        wire__app_id__init(id);
        id->number = finished->number;
        id->cluster_timestamp = engine->settings.cluster_timestamp;
        app_pointers[reply.n_finished_apps++] = id;
        DL_DELETE(contact->finished_apps, finished);
        free(finished);
    }
    free(contact->last_reply.data);
    contact->last_reply = message_pack(&reply);
    free(reply.to_stop);
    free(reply.to_forget);
}

static void heartbeat(struct manager *manager, struct rpc_call *call)
{
    Wire__HeartbeatRequest *request = rpc_unpack(call, &wire__heartbeat_request__descriptor);

    if (!request)
        return;

    const Wire__NodeStatus *status = request->status;
    struct node *node = engine_find_node(manager->engine, status->node->host, status->node->port);
    struct contact *contact = node ? node->owner_data : NULL;

    if (contact && status->response_id == contact->response_id)
        process(manager, node, request);
    /* A node that missed the reply asks again with the same id, and gets the same reply. */
    if (contact && contact->last_reply.data &&
        following(status->response_id) == contact->response_id) {
        rpc_reply_packed(call, contact->last_reply.data, contact->last_reply.len);
    } else {
        Wire__HeartbeatReply reply = WIRE__HEARTBEAT_REPLY__INIT;

        reply.action = WIRE__NODE_ACTION__RESYNC;
        reply.diagnostics =
            "the manager does not know this node, or has lost count of its heartbeats";
        rpc_reply(call, &reply);
    }
    message_free(request);
}

static void unregister(struct manager *manager, struct rpc_call *call)
{
    Wire__UnregisterNodeRequest *request =
        rpc_unpack(call, &wire__unregister_node_request__descriptor);

    if (!request)
        return;

    struct node *node = engine_find_node(manager->engine, request->node->host, request->node->port);

    if (node)
        engine_remove_node(manager->engine, node, "SHUTDOWN");
    rpc_reply(call, &(Wire__Empty)WIRE__EMPTY__INIT);
    message_free(request);
}

void tracker_handle(void *context, struct rpc_call *call)
{
    struct manager *manager = context;

    engine_advance(manager->engine, clock_now());
    if (!peer_is_privileged(&call->caller->peer))
        rpc_fail(call, ACCESS_CONTROL_EXCEPTION,
                 "only root and the manager's own user may run a node");
    else if (strcmp(call->method, "nodeHeartbeat") == 0)
        heartbeat(manager, call);
    else if (strcmp(call->method, "unRegisterNodeManager") == 0)
        unregister(manager, call);
    else
        manager_post_call(manager, call); /* registering waits for the node's rack */
}
