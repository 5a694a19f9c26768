/* Lending the idle room of a shared partition to asks that have no label. The scheduler's script
 * says who borrows how much; this finds the asks that could, and the nodes. */
#include "engine/internal.h"

static bool may_borrow(const struct ask *ask)
{
    return ask->usage->partition->number == 0 && !ask->gang && ask->count > 0;
}

static bool any_node(struct node *node, void *context)
{
    (void)node;
    (void)context;
    return true;
}

static bool is_wanted_and_fits(const struct shape *shape, const struct partition *lender)
{
    return shape->asks && node_index_find(&lender->index, &shape->need, any_node, NULL);
}

/* Those that it looks at go to the back, so that the next call finds others. */
static size_t take_turns(struct shape *shape, struct ask **found, size_t most)
{
    size_t count = 0;

    for (size_t looked = 0; looked < most && looked < shape->ask_count; looked++) {
        struct ask *ask = shape->asks;

        DL_DELETE2(shape->asks, ask, shape_prev, shape_next);
        DL_APPEND2(shape->asks, ask, shape_prev, shape_next);
        if (may_borrow(ask) && !ask->master)
            found[count++] = ask;
    }
    return count;
}

size_t engine_find_borrowers(const struct engine *engine, const struct partition *lender,
                             struct ask **found, size_t most)
{
    struct shape *first = lender->shared ? engine->partitions[0]->shapes : NULL;
    size_t shapes = 0, count = 0;

    for (const struct shape *shape = first; shape; shape = shape->hh.next)
        shapes += is_wanted_and_fits(shape, lender);
    for (struct shape *shape = first; shape && shapes > 0; shape = shape->hh.next) {
        if (is_wanted_and_fits(shape, lender)) {
            size_t part = (most - count + shapes - 1) / shapes;

            count += take_turns(shape, found + count, part);
            shapes--;
        }
    }
    return count;
}

static bool is_allowed(const struct engine *engine, const struct ask *ask,
                       const struct partition *lender)
{
    struct policy *policy = engine->policy;

    return lender->shared && may_borrow(ask) && engine->container_pool.count < MAX_CONTAINERS &&
           policy && (!policy->allow || policy->allow(policy, ask));
}

bool engine_borrow(struct engine *engine, struct ask *ask, struct node *node)
{
    return node->link.linked && node_fits(node, ask->shape) &&
           is_allowed(engine, ask, node->partition) && search_permits(engine, ask, node) &&
           container_start_borrowed(engine, ask, node);
}

void engine_borrow_from(struct engine *engine, struct ask *ask, struct partition *lender,
                        int64_t count)
{
    /* The last container takes the ask with it. */
    for (int64_t left = count < ask->count ? count : ask->count; left > 0; left--) {
        struct node *node =
            is_allowed(engine, ask, lender) ? search_lender(engine, ask, lender) : NULL;

        if (!node || !container_start_borrowed(engine, ask, node))
            return;
    }
}
