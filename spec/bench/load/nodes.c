/* Nodes heartbeat once a second, evenly spread, and list their containers. One that loses its
 * manager tries again at its next beat, and registers again when it is told to. If there are two
 * managers, it also tries the other at once, as an agent does. */
#include <stdio.h>

#include "load.h"
#include "tracker.pb-c.h"

enum {
    PERIOD_MS = 1000,
    HOSTS_PER_BLOCK = 250,
    NODE_MB = 131072,
    NODE_VCORES = 64,
    MAX_RUNNING = 128,
};

struct running {
    struct wire_id id;
    Wire__Resource size;
    Wire__ContainerStatus status;
};

struct pretend_node {
    uv_timer_t timer;
    struct rpc_client *client; /* NULL while it has no connection */
    Wire__NodeId id;
    bool registered, heard, calling;
    bool calls_other_manager, has_tried_both;
    int32_t response_id;
    double sent_at;
    size_t running_count;
    Wire__ContainerStatus *statuses[MAX_RUNNING];
};

static struct pretend_node *nodes;
static int heard_count;
static void (*on_all_heard)(void);

static void beat(uv_timer_t *timer);

/* A node's host says which it is. */
void nodes_run_container(const Lean__Grant *container)
{
    char *rest;
    long block = strtol(container->node->host + sizeof "127.1", &rest, 10);
    struct pretend_node *node = &nodes[block * HOSTS_PER_BLOCK + strtol(rest + 1, NULL, 10) - 1];
    struct running *running = NEW(struct running);

    wire__resource__init(&running->size);
    running->size.memory = container->resource->memory;
    running->size.vcores = container->resource->vcores;
    wire__container_status__init(&running->status);
    running->status.id = id_to_wire(&running->id, id_from_wire(container->id));
    node->statuses[node->running_count++] = &running->status;
}

static void set_heard(struct pretend_node *node, bool heard)
{
    bool is_news = heard && !node->heard;

    heard_count += heard - node->heard;
    node->heard = heard;
    if (!is_news || heard_count < plan.nodes)
        return;
    puts("registered");
    if (on_all_heard)
        on_all_heard();
    on_all_heard = NULL;
}

static void try_other_manager(struct pretend_node *node)
{
    if (plan.other_node_port == 0)
        return;
    node->calls_other_manager = !node->calls_other_manager;
    node->has_tried_both = !node->has_tried_both;
    if (node->has_tried_both)
        beat(&node->timer);
}

static bool was_answered(struct pretend_node *node, const struct rpc_result *result)
{
    node->calling = false;
    if (result->refused && plan.other_node_port == 0)
        require_success(result);
    if (result->failure) {
        rpc_client_destroy(node->client);
        node->client = NULL;
        set_heard(node, false);
        try_other_manager(node);
    } else {
        node->has_tried_both = false;
    }
    return !result->failure;
}

static void on_registered(void *context, const struct rpc_result *result)
{
    struct pretend_node *node = context;

    node->registered = was_answered(node, result);
    node->response_id = 0;
    if (node->registered)
        beat(&node->timer);
}

static void send_registration(struct pretend_node *node)
{
    Wire__RegisterNodeRequest request = WIRE__REGISTER_NODE_REQUEST__INIT;
    Wire__Resource total = WIRE__RESOURCE__INIT;
    Wire__Priority priority = WIRE__PRIORITY__INIT;
    Wire__NodeContainer containers[MAX_RUNNING], *listed[MAX_RUNNING];

    total.memory = NODE_MB;
    total.vcores = NODE_VCORES;
    request.node = &node->id;
    request.http_port = 8042;
    request.total = &total;
    request.version = "3.4.2";
    request.containers = listed;
    request.n_containers = node->running_count;
    for (size_t i = 0; i < node->running_count; i++) {
        listed[i] = &containers[i];
        wire__node_container__init(listed[i]);
        listed[i]->id = node->statuses[i]->id;
        listed[i]->size = &OWNER_OF(node->statuses[i], struct running, status)->size;
        listed[i]->priority = &priority;
    }
    call(node->client, "registerNodeManager", &request, on_registered, node);
}

static void on_heartbeat_answered(void *context, const struct rpc_result *result)
{
    struct pretend_node *node = context;

    if (!was_answered(node, result))
        return;

    Wire__HeartbeatReply *reply = reply_of(result, &wire__heartbeat_reply__descriptor);

    tally_heartbeat(now_ms() - node->sent_at);
    node->response_id = reply->response_id;
    node->registered = reply->action == WIRE__NODE_ACTION__NORMAL;
    message_free(reply);
    set_heard(node, node->registered);
    if (!node->registered)
        beat(&node->timer);
}

static void send_heartbeat(struct pretend_node *node)
{
    Wire__HeartbeatRequest request = WIRE__HEARTBEAT_REQUEST__INIT;
    Wire__NodeStatus status = WIRE__NODE_STATUS__INIT;
    Wire__NodeHealth health = WIRE__NODE_HEALTH__INIT;

    status.node = &node->id;
    status.response_id = node->response_id;
    status.containers = node->statuses;
    status.n_containers = node->running_count;
    status.health = &health;
    request.status = &status;
    node->sent_at = now_ms();
    call(node->client, "nodeHeartbeat", &request, on_heartbeat_answered, node);
}

static void beat(uv_timer_t *timer)
{
    struct pretend_node *node = (struct pretend_node *)timer;

    if (node->calling)
        return;
    if (!node->client)
        node->client = connect_to(node->calls_other_manager ? plan.other_node_port : plan.node_port,
                                  YARN_PROTOCOL("server.api.ResourceTracker"), "node", NULL);
    node->calling = true;
    if (node->registered)
        send_heartbeat(node);
    else
        send_registration(node);
}

void nodes_start(void (*on_first_registered)(void))
{
    on_all_heard = on_first_registered;
    if (plan.nodes == 0)
        on_first_registered();
    nodes = NEW_ARRAY(struct pretend_node, plan.nodes);
    for (int i = 0; i < plan.nodes; i++) {
        struct pretend_node *node = &nodes[i];

        wire__node_id__init(&node->id);
        node->id.host = text_format("127.1.%d.%d", i / HOSTS_PER_BLOCK, i % HOSTS_PER_BLOCK + 1);
        node->id.port = 45454;
        uv_timer_init(uv_default_loop(), &node->timer);
        uv_timer_start(&node->timer, beat, (uint64_t)i * PERIOD_MS / plan.nodes, PERIOD_MS);
    }
}
