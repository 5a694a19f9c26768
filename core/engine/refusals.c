/* Keeps a script's `accepts` from being asked without end.
 * A node that is refused whatever the ask leaves the index, until it changes or the next tick.
 * Asks that every node refused take turns at being tried again. */
#include "engine/internal.h"

enum {
    REFUSALS_TO_REPEAT_A_TICK = 200000
};

void refusal_note(struct engine *engine, struct node *node)
{
    if (!node->refused)
        DL_APPEND2(engine->refused_nodes, node, refused_prev, refused_next);
    node->refused = true;
}

/* The newest are last, and still in the index, which a search must not change beneath itself. */
void refusals_unindex(struct engine *engine)
{
    struct node *node = engine->refused_nodes ? engine->refused_nodes->refused_prev : NULL;

    for (; node && node->link.linked; node = node->refused_prev)
        tree_remove(&node->partition->index, &node->link);
}

void refusal_forget(struct engine *engine, struct node *node)
{
    if (node->refused)
        DL_DELETE2(engine->refused_nodes, node, refused_prev, refused_next);
    node->refused = false;
}

void refusals_reconsider(struct engine *engine, int64_t ticks)
{
    int64_t repeated = 0;

    while (engine->refused_nodes)
        node_offer_available(engine, engine->refused_nodes);
    while (engine->unaccepted && repeated / REFUSALS_TO_REPEAT_A_TICK < ticks) {
        repeated += engine->unaccepted->refusals;
        ask_wake(engine, engine->unaccepted);
    }
}
