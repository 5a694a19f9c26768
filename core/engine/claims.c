/* Claims and warnings: what a script needs of the core in order to preempt. It claims room for an
 * ask, warns the containers that are in the way, and in time ends them. Whatever is freed on that
 * node meanwhile stays free for the ask. The policy must still choose the ask before it starts. */
#include "engine/internal.h"

/* A script renews what it still means, so what is this much overdue has been abandoned. */
enum {
    LAPSE_MS = 10000
};

static void set_ready(struct claim *claim, bool ready)
{
    struct ask *ask = claim->ask;

    ask->ready_claims += ready - claim->ready;
    claim->ready = ready;
    DL_DELETE(ask->claims, claim);
    if (ready)
        DL_PREPEND(ask->claims, claim);
    else
        DL_APPEND(ask->claims, claim);
}

/* Deals the node's free room to its claims, the oldest first. */
void claims_review(struct engine *engine, struct node *node)
{
    struct resources free = {0};

    for (int kind = 0; kind < engine->settings.kinds; kind++)
        free.of[kind] = (int64_t)((double)node->total.of[kind] * node->share) - node->used.of[kind];
    for (struct claim *claim = node->claims; claim; claim = claim->node_next) {
        struct ask *ask = claim->ask;
        struct room room = room_of(&free);
        bool ready = room_fits(&ask->shape->need, &room);

        if (ready)
            resources_add(&free, &ask->shape->size, -1);
        if (ready != claim->ready) {
            set_ready(claim, ready);
            ask_wake(engine, ask);
        }
        node->partition->holds_ready |= claims_are_ready(ask);
    }
}

void claim_add(struct engine *engine, struct ask *ask, struct node *node)
{
    struct claim *claim = NEW(struct claim);

    *claim = (struct claim){.ask = ask, .node = node};
    if (ask->claim_count++ == 0)
        DL_APPEND2(engine->claimants, ask, claimant_prev, claimant_next);
    DL_APPEND(ask->claims, claim);
    DL_APPEND2(node->claims, claim, node_prev, node_next);
    node_reindex(engine, node);
    claims_review(engine, node);
}

/* Returns its node, whose room the caller must then work out again. */
static struct node *claim_remove(struct engine *engine, struct claim *claim)
{
    struct ask *ask = claim->ask;
    struct node *node = claim->node;

    ask->ready_claims -= claim->ready;
    DL_DELETE(ask->claims, claim);
    DL_DELETE2(node->claims, claim, node_prev, node_next);
    free(claim);
    if (--ask->claim_count > 0)
        return node;
    DL_DELETE2(engine->claimants, ask, claimant_prev, claimant_next);
    ask->claimed_until = 0;
    if (node->partition->gatherer == ask)
        node->partition->gatherer = NULL;
    return node;
}

void claims_trim(struct engine *engine, struct ask *ask, int64_t most)
{
    if (ask->claim_count <= most)
        return;
    while (ask->claim_count > most)
        node_offer_room(engine, claim_remove(engine, ask->claims->prev));
    ask_line_up(engine, ask);
}

void claims_clear_node(struct engine *engine, struct node *node)
{
    while (node->claims) {
        struct ask *ask = node->claims->ask;

        claim_remove(engine, node->claims);
        ask_wake(engine, ask);
    }
}

void claim_redeem(struct engine *engine, struct ask *ask)
{
    struct node *node = claim_remove(engine, ask->claims);
    bool is_permitted = ask->gang || search_permits(engine, ask, node);

    ask_line_up(engine, ask);
    if (is_permitted)
        container_start(engine, ask, node);
    else
        node_offer_room(engine, node);
}

void engine_claim(struct engine *engine, struct ask *ask, struct node *const *nodes, size_t count,
                  int64_t until)
{
    claims_trim(engine, ask, 0);
    if (ask->held_node && count > 0)
        hold_drop(engine, ask);
    for (size_t i = 0; i < count && ask->claim_count < ask->count; i++) {
        if (nodes[i]->open && nodes[i]->partition == ask->stake->partition)
            claim_add(engine, ask, nodes[i]);
    }
    /* Two gangs that each had a part of their room could wait for each other. */
    if (ask->gang && ask->claim_count < ask->count)
        claims_trim(engine, ask, 0);
    ask->claimed_until = ask->claims ? until : 0;
    ask_wake(engine, ask);
}

void engine_warn(struct engine *engine, struct container *container, int64_t deadline)
{
    struct warning *warning = container->warning;
    struct app *app = container->stake->app;

    if (warning) {
        DL_DELETE(engine->warnings, warning);
        DL_DELETE2(app->warnings, warning, app_prev, app_next);
        free(warning);
    }
    warning = deadline > 0 ? NEW(struct warning) : NULL;
    container->warning = warning;
    if (warning) {
        *warning = (struct warning){.container = container, .deadline = deadline};
        DL_APPEND(engine->warnings, warning);
        DL_APPEND2(app->warnings, warning, app_prev, app_next);
    }
}

/* Also offers the policy again the claims that it has passed over. */
void claims_expire(struct engine *engine)
{
    struct warning *warning, *next_warning;
    struct ask *ask, *next;

    DL_FOREACH_SAFE (engine->warnings, warning, next_warning) {
        if (engine->now > warning->deadline + LAPSE_MS)
            engine_warn(engine, warning->container, 0);
    }
    DL_FOREACH_SAFE2 (engine->claimants, ask, next, claimant_next) {
        if (ask->claimed_until > 0 && engine->now > ask->claimed_until + LAPSE_MS)
            claims_trim(engine, ask, 0);
        ask->stake->partition->holds_ready |= claims_are_ready(ask);
    }
}
