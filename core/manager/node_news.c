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
    struct node_news *news = &manager->news[manager->news_count++ % NODE_NEWS_KEPT];
    Wire__NodeReport *report = &news->report;

    free(news->id.host);
    free(report->http_address);
    free(report->rack);
    wire__node_report__init(report);
    wire__node_id__init(&news->id);
    news->id.host = text_copy(node->host->name);
    news->id.port = node->port;
    report->node = &news->id;
    report->http_address = text_format("%s:%d", node->host->name, manager_node_http_port(node));
    report->rack = text_copy(node->rack->name);
    report->used = resource_to_wire(&news->used, &node->used, &manager->engine->settings);
    report->total = resource_to_wire(&news->total, &node->total, &manager->engine->settings);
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

void node_news_add(struct manager *manager, struct master *master, Wire__AllocateReply *reply)
{
    int64_t oldest = manager->news_count - NODE_NEWS_KEPT;
    int64_t next = master->news_heard > oldest ? master->news_heard : oldest;

    if (next < manager->news_count)
        reply->changed_nodes = NEW_ARRAY(Wire__NodeReport *, manager->news_count - next);
    for (; next < manager->news_count; next++)
        reply->changed_nodes[reply->n_changed_nodes++] =
            &manager->news[next % NODE_NEWS_KEPT].report;
    master->news_heard = manager->news_count;
}
