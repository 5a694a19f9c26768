/* Which ask gets to keep a node that a smaller one is about to take. It is the policy's first
 * choice, unless that has no use for the node, as when it waits for a GPU. It is then deferred
 * until the next tick, so that the policy names the next large ask, and is offered each node first
 * meanwhile. */
#include "engine/internal.h"

static bool keep_node_for(struct engine *engine, struct ask *ask, struct node *node)
{
    return ask->gang ? gang_reserve(engine, ask, node) : hold_try(engine, ask, node);
}

static void stop_deferring(struct engine *engine, struct ask *ask)
{
    struct partition *partition = ask->usage->partition;
    uint32_t kept = 0;

    for (uint32_t i = 0; i < partition->deferred_count; i++) {
        if (partition->deferred[i] != ask)
            partition->deferred[kept++] = partition->deferred[i];
    }
    partition->deferred_count = kept;
    ask->is_deferred = false;
    ask_line_up(engine, ask);
}

/* The next of its size may have been parked behind it. */
void overtaken_served(struct engine *engine, struct ask *ask)
{
    if (ask->is_deferred)
        stop_deferring(engine, ask);
    if (ask->shape->parked && ask->shape->asleep)
        ask_wake(engine, ask->shape->parked);
}

void overtaken_stop_deferring(struct engine *engine, struct partition *partition)
{
    while (partition->deferred_count > 0)
        stop_deferring(engine, partition->deferred[0]);
}

/* Returns false if too many are. Of those that the node is too small for, one of a size will do.
 */
static bool defer(struct engine *engine, struct ask *ask, const struct node *node)
{
    struct partition *partition = node->partition;

    for (uint32_t i = 0; i < partition->deferred_count; i++) {
        if (partition->deferred[i]->shape == ask->shape && !ask->claims &&
            !node_could_clear(node, ask->shape, false)) {
            ask_park(engine, ask, ASK_NO_FIT);
            return true;
        }
    }
    if (partition->deferred_count == MAX_DEFERRED)
        return false;
    partition->deferred[partition->deferred_count++] = ask;
    ask->is_deferred = true;
    ask_line_up(engine, ask);
    return true;
}

bool overtaken_object(struct engine *engine, struct ask *first, const struct ask *ask,
                      struct node *node)
{
    struct partition *partition = node->partition;

    for (uint32_t i = 0; i < partition->deferred_count; i++) {
        struct ask *earlier = partition->deferred[i];
        bool is_waiting = earlier->state == ASK_READY && earlier->shape->asleep;

        if (is_waiting && !node_fits(node, earlier->shape) &&
            keep_node_for(engine, earlier, node)) {
            overtaken_served(engine, earlier);
            return true;
        }
    }
    if (!first || first == ask)
        return false;
    if (!keep_node_for(engine, first, node))
        return defer(engine, first, node);
    overtaken_served(engine, first);
    return true;
}
