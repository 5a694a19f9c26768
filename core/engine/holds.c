/* Holding a node for a large ask. Small asks would take each bit of room as it is freed, and the
 * large one would starve. So when the policy's first choice is about to be overtaken on a node,
 * that node takes nothing else until it has room for that ask. The ask still takes room that
 * appears elsewhere, and then lets the node go. */
#include "engine/internal.h"

bool holds_available(const struct engine *engine, const struct partition *partition)
{
    return partition->held_count < engine->settings.held_nodes_share * partition->open_nodes;
}

static bool fits_when_empty(const struct node *node, const struct shape *shape)
{
    for (int kind = 0; kind < RESOURCE_KINDS; kind++) {
        if (shape->need.of[kind] > (int64_t)((double)node->total.of[kind] * node->share))
            return false;
    }
    return true;
}

bool hold_try(struct engine *engine, struct ask *ask, struct node *node)
{
    struct partition *partition = node->partition;

    if (ask->held_node || ask->claimed_until > 0 || node->held_for ||
        !holds_available(engine, partition))
        return false;
    if (!fits_when_empty(node, ask->shape) || !search_permits(engine, ask, node))
        return false;
    if (ask->spurned_serial == node->pooled.serial && node->container_count > 0 &&
        engine->now < node->hold_ends + engine->settings.hold_patience_ms)
        return false;
    ask->held_node = node;
    node->held_for = ask;
    partition->held_count++;
    DL_APPEND2(partition->held, node, held_prev, held_next);
    node_offer_room(engine, node);
    ask_line_up(engine, ask);
    return true;
}

/* Room was freed on a held node, which is progress. */
void hold_note_room(struct engine *engine, struct node *node)
{
    node->hold_ends = engine->now + engine->settings.hold_patience_ms;
    if (node_has_room(node, node->held_for->shape)) {
        node->partition->holds_ready = true;
        ask_wake(engine, node->held_for);
    }
}

void hold_drop(struct engine *engine, struct ask *ask)
{
    struct node *node = ask->held_node;

    ask->held_node = NULL;
    node->held_for = NULL;
    node->partition->held_count--;
    DL_DELETE2(node->partition->held, node, held_prev, held_next);
    ask_wake(engine, ask);
    node_offer_room(engine, node);
}

/* The policy no longer wants these asks placed, so their nodes must not stand idle. */
void holds_drop_ready(struct engine *engine, struct partition *partition)
{
    struct node *node, *next;

    partition->holds_ready = false;
    DL_FOREACH_SAFE2 (partition->held, node, next, held_next) {
        if (node_has_room(node, node->held_for->shape))
            hold_drop(engine, node->held_for);
    }
}

/* A node whose containers never end is the wrong one to wait for. */
void holds_expire(struct engine *engine, struct partition *partition)
{
    struct node *node, *next;

    DL_FOREACH_SAFE2 (partition->held, node, next, held_next) {
        if (engine->now >= node->hold_ends) {
            node->held_for->spurned_serial = node->pooled.serial;
            hold_drop(engine, node->held_for);
        }
    }
}
