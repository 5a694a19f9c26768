/* What has lately become of nodes, which each master hears with its next reply. MapReduce runs
 * again the maps whose output was on a node that is gone. */
#include "manager/internal.h"

enum {
    USABLE,
    UNUSABLE,
    DECOMMISSIONING
};

static Wire__NodeReport__State state_called(const char *name)
{
    const ProtobufCEnumValue *value =
        protobuf_c_enum_descriptor_get_value_by_name(&wire__node_report__state__descriptor, name);

    return value ? (Wire__NodeReport__State)value->value : WIRE__NODE_REPORT__STATE__LOST;
}

void manager_announce_node(struct manager *manager, const struct node *node, const char *state)
{
    struct node_update *update =
        &manager->node_updates[manager->node_update_count++ % NODE_UPDATES_KEPT];
    Wire__NodeReport *report = &update->report;

    free(update->id.host);
    free(report->http_address);
    free(report->rack);
    wire__node_report__init(report);
    wire__node_id__init(&update->id);
    update->id.host = text_copy(node->host->name);
    update->id.port = node->port;
    report->node = &update->id;
    report->http_address = text_format("%s:%d", node->host->name, manager_node_http_port(node));
    report->rack = text_copy(node->rack->name);
    report->used = resource_to_wire(&update->used, &node->used, &manager->engine->settings);
    report->total = resource_to_wire(&update->total, &node->total, &manager->engine->settings);
    report->state = state_called(state);
    report->health_report = "";
    report->last_heard = node->last_heartbeat;
    report->has_update = true;
    report->update = UNUSABLE;
    if (report->state == WIRE__NODE_REPORT__STATE__RUNNING)
        report->update = USABLE;
    if (report->state == WIRE__NODE_REPORT__STATE__DECOMMISSIONING)
        report->update = DECOMMISSIONING;
}

void node_updates_add(struct manager *manager, struct master *master, Wire__AllocateReply *reply)
{
    int64_t oldest = manager->node_update_count - NODE_UPDATES_KEPT;
    int64_t next = master->node_updates_heard > oldest ? master->node_updates_heard : oldest;

    if (next < manager->node_update_count)
        reply->changed_nodes = NEW_ARRAY(Wire__NodeReport *, manager->node_update_count - next);
    for (; next < manager->node_update_count; next++)
        reply->changed_nodes[reply->n_changed_nodes++] =
            &manager->node_updates[next % NODE_UPDATES_KEPT].report;
    master->node_updates_heard = manager->node_update_count;
}
