/* Backfill: starting other work in the room that an ask keeps idle while it gathers the rest. A
 * script says who may, and the scheduler's limits still hold. */
#include "engine/internal.h"

/* Each of the nodes on which an ask keeps room idle. */
struct kept_nodes {
    struct node **list;
    size_t count;
};

static void add_once(struct kept_nodes *kept, struct node *node)
{
    if (node->claims_wanted++ == 0)
        kept->list[kept->count++] = node;
}

/* The caller frees the list. */
static struct kept_nodes nodes_kept_by(const struct ask *gatherer)
{
    struct kept_nodes kept = {NEW_ARRAY(struct node *, gatherer->claim_count + 1), 0};

    if (gatherer->held_node)
        add_once(&kept, gatherer->held_node);
    for (const struct claim *claim = gatherer->claims; claim; claim = claim->next) {
        if (!claim->node->held_for)
            add_once(&kept, claim->node);
    }
    for (size_t i = 0; i < kept.count; i++)
        kept.list[i]->claims_wanted = 0;
    return kept;
}

static int64_t room_on(const struct node *node, const struct ask *gatherer,
                       const struct shape *shape)
{
    struct resources unused = node_unused_for(node, gatherer);
    struct measures available = measures_of(&unused);

    return measures_count(&shape->need, &available);
}

static int64_t room_in(struct kept_nodes kept, const struct ask *gatherer,
                       const struct shape *shape)
{
    int64_t room = 0;

    for (size_t i = 0; i < kept.count; i++)
        room += room_on(kept.list[i], gatherer, shape);
    return room;
}

size_t engine_find_gatherers(const struct engine *engine, struct ask **found, size_t most)
{
    size_t count = 0;

    for (struct ask *ask = engine->claimants; ask && count < most; ask = ask->claimant_next)
        found[count++] = ask;
    for (uint32_t i = 0; i < engine->partition_count; i++) {
        const struct node *node = engine->partitions[i]->held;

        for (; node && count < most; node = node->held_next) {
            if (!node->held_for->claims)
                found[count++] = node->held_for;
        }
    }
    return count;
}

static bool could_backfill(const struct ask *ask, const struct ask *gatherer, int64_t room)
{
    return ask != gatherer && ask->usage->partition == gatherer->usage->partition && !ask->claims &&
           ask->count > 0 && room >= (ask->gang ? ask->count : 1);
}

size_t engine_find_backfillers(const struct ask *gatherer, struct ask **found, size_t most)
{
    struct kept_nodes kept = nodes_kept_by(gatherer);
    const struct shape *shape = gatherer->usage->partition->shapes;
    size_t count = 0;

    for (; shape && count < most; shape = shape->hh.next) {
        int64_t room = shape->asks ? room_in(kept, gatherer, shape) : 0;
        struct ask *ask = room > 0 ? shape->asks : NULL;

        for (size_t looked = 0; ask && looked < most && count < most;
             looked++, ask = ask->shape_next) {
            if (could_backfill(ask, gatherer, room))
                found[count++] = ask;
        }
    }
    free(kept.list);
    return count;
}

static bool may_start(struct engine *engine, const struct ask *ask)
{
    return engine->container_pool.count + (ask->gang ? ask->count : 1) <= MAX_CONTAINERS &&
           engine->policy->may_start(engine->policy, ask);
}

/* The last container takes the ask with it. */
static void start_some(struct engine *engine, struct ask *ask, const struct ask *gatherer,
                       struct kept_nodes kept, int64_t count)
{
    int64_t left = count < ask->count ? count : ask->count;

    for (size_t i = 0; i < kept.count && left > 0; i++) {
        struct node *node = kept.list[i];

        for (; left > 0 && room_on(node, gatherer, ask->shape) > 0 &&
               search_permits(engine, ask, node);
             left--) {
            if (!may_start(engine, ask))
                return;
            container_start(engine, ask, node);
            claims_review(engine, node);
        }
    }
}

/* A node's room is dealt to its claims in their order, so this one goes to the front. */
static void claim_first(struct engine *engine, struct ask *ask, struct node *node)
{
    claim_add(engine, ask, node);

    struct claim *added = node->claims->node_prev;

    DL_DELETE2(node->claims, added, node_prev, node_next);
    DL_PREPEND2(node->claims, added, node_prev, node_next);
    claims_review(engine, node);
}

static void start_gang(struct engine *engine, struct ask *ask, const struct ask *gatherer,
                       struct kept_nodes kept)
{
    if (!may_start(engine, ask))
        return;
    for (size_t i = 0; i < kept.count; i++) {
        struct node *node = kept.list[i];

        while (ask->claim_count < ask->count && room_on(node, gatherer, ask->shape) > 0 &&
               search_permits(engine, ask, node))
            claim_first(engine, ask, node);
    }
    if (claims_are_ready(ask) && claims_confirm(engine, ask))
        gang_start(engine, ask);
    else
        claims_trim(engine, ask, 0);
}

void engine_backfill(struct engine *engine, struct ask *ask, struct ask *gatherer, int64_t count)
{
    struct kept_nodes kept = nodes_kept_by(gatherer);

    if (engine->policy && could_backfill(ask, gatherer, room_in(kept, gatherer, ask->shape))) {
        if (ask->gang)
            start_gang(engine, ask, gatherer, kept);
        else
            start_some(engine, ask, gatherer, kept, count);
    }
    free(kept.list);
}
