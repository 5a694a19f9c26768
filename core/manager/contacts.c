/* What the manager keeps beside each node: where their conversation stands, and what the node has
 * yet to be told. */
#include "manager/internal.h"

static const enum session_state TRANSITIONS[SESSION_STATES][SESSION_EVENTS] = {
    [SESSION_UNREGISTERED] = {[ON_REGISTER] = SESSION_ACTIVE,
                              [ON_HEARTBEAT] = SESSION_UNREGISTERED,
                              [ON_RESYNC] = SESSION_UNREGISTERED},
    [SESSION_RESTORED] = {[ON_REGISTER] = SESSION_RECOVERING,
                          [ON_HEARTBEAT] = SESSION_RESTORED,
                          [ON_RESYNC] = SESSION_RESTORED},
    [SESSION_RECOVERING] = {[ON_REGISTER] = SESSION_RECOVERING,
                            [ON_HEARTBEAT] = SESSION_ACTIVE,
                            [ON_RESYNC] = SESSION_RESTORED},
    [SESSION_ACTIVE] = {[ON_REGISTER] = SESSION_ACTIVE,
                        [ON_HEARTBEAT] = SESSION_ACTIVE,
                        [ON_RESYNC] = SESSION_UNREGISTERED},
};

void contact_transition(struct contact *contact, enum session_event event)
{
    contact->state = TRANSITIONS[contact->state][event];
}

void contact_set_http_port(const struct node *node, int32_t http_port)
{
    struct contact *contact = contact_of(node);

    free(contact->http_address);
    contact->http_address = text_format("%s:%d", node->host->name, http_port);
    contact->http_port = http_port;
}

struct node *manager_add_node(struct manager *manager, const struct node_spec *spec,
                              int32_t http_port, struct error *err)
{
    struct node *node = engine_add_node(manager->engine, spec, err);

    if (node) {
        struct contact *contact = NEW(struct contact);

        contact->keys = keys_for_node(manager, http_port);
        contact->state = SESSION_UNREGISTERED;
        node->owner_data = contact;
        contact_set_http_port(node, http_port);
        engine_doubt_node(manager->engine, node);
    }
    return node;
}

struct node *manager_await_node(struct manager *manager, const struct node_spec *spec,
                                int32_t http_port, struct error *err)
{
    struct node *node = manager_add_node(manager, spec, http_port, err);

    if (node)
        contact_of(node)->state = SESSION_RESTORED;
    return node;
}

int32_t manager_node_http_port(const struct node *node)
{
    return contact_of(node)->http_port;
}

const char *manager_node_health(const struct node *node)
{
    const struct contact *contact = contact_of(node);

    return contact->health_report ? contact->health_report : "";
}

void manager_doubt_launch(struct manager *manager, const struct container *container)
{
    const struct lease *lease = container->owner_data;
    struct contact *contact = contact_of(container->node);

    if (container->state == CONTAINER_RUNNING || lease->registration != contact->registration)
        return;
    contact_transition(contact, ON_RESYNC);
    engine_doubt_node(manager->engine, container->node);
}

void contact_note_finished_app(struct contact *contact, int64_t cluster_timestamp, int32_t app,
                               int64_t not_before)
{
    struct finished_app *finished = NEW(struct finished_app);

    *finished = (struct finished_app){cluster_timestamp, app, .not_before = not_before};
    if (not_before == 0)
        DL_PREPEND(contact->finished_apps, finished);
    else
        DL_APPEND(contact->finished_apps, finished);
}

void contact_take_apps(struct manager *manager, struct node *node, Wire__AppId **ids, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const Wire__AppId *id = ids[i];
        struct app *app = engine_find_app(manager->engine, id->number);

        if (id->cluster_timestamp == manager->engine->settings.cluster_timestamp && app &&
            app->owner_data)
            master_visit(app->owner_data, node);
        else
            contact_note_finished_app(contact_of(node), id->cluster_timestamp, id->number, 0);
    }
}

struct receipt *contact_find_receipt(const struct contact *contact, struct container_id id)
{
    struct receipt *receipt;

    HASH_FIND(hh, contact->receipts, &id, sizeof id, receipt);
    return receipt;
}

void contact_owe_receipt(struct manager *manager, struct contact *contact, const struct app *app,
                         struct container_id id)
{
    const struct master *master = app->owner_data;
    struct receipt *receipt = NEW(struct receipt);

    receipt->id = id;
    receipt->batch = journal_open_batch(manager->journal);
    receipt->ending = master->endings_noted;
    HASH_ADD(hh, contact->receipts, id, sizeof receipt->id, receipt);
}

bool receipt_is_due(const struct manager *manager, const struct receipt *receipt)
{
    const struct app *app = engine_find_app(manager->engine, receipt->id.app);
    const struct master *master =
        app && app->attempt == receipt->id.attempt ? app->owner_data : NULL;

    return journal_has_stored(manager->journal, receipt->batch) &&
           (!master || master->endings_heard >= receipt->ending);
}

void contact_drop_receipt(struct contact *contact, struct receipt *receipt)
{
    HASH_DEL(contact->receipts, receipt);
    free(receipt);
}

void contacts_node_removed(struct engine_listener *listener, struct node *node, const char *why)
{
    struct contact *contact = contact_of(node);
    struct finished_app *finished, *next;
    char *text = text_format("%s\n%s\n%s", node->address, why, node->rack->name);

    manager_announce_node((struct manager *)listener, node, why);
    manager_post((struct manager *)listener, (struct event){.kind = EVENT_NODE_REMOVED}, text,
                 strlen(text));
    free(text);
    DL_FOREACH_SAFE (contact->finished_apps, finished, next)
        free(finished);
    while (contact->receipts)
        contact_drop_receipt(contact, contact->receipts);
    free(contact->last_reply.data);
    free(contact->http_address);
    free(contact->health_report);
    free(contact);
}
