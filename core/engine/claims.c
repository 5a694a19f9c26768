/* Claims: room that is kept for an ask. A script that preempts claims room, warns the containers
 * that are in the way, and in time ends them. The engine makes claims too, for gangs and for large
 * asks. Whatever is freed on that node stays free for the ask, which the policy must still choose
 * before it starts. */
#include "engine/internal.h"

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
    struct resources free = node_unused(node);

    for (struct claim *claim = node->claims; claim; claim = claim->node_next) {
        struct ask *ask = claim->ask;
        struct measures available = measures_of(&free);
        bool ready = measures_fit(&ask->shape->need, &available);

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
    free(ask->claimed_by);
    ask->claimed_by = NULL;
    gang_stop_gathering(ask);
    return node;
}

void claims_trim(struct engine *engine, struct ask *ask, int64_t most)
{
    if (ask->claim_count <= most)
        return;
    while (ask->claim_count > most)
        node_offer_available(engine, claim_remove(engine, ask->claims->prev));
    ask_line_up(engine, ask);
}

void claims_reopen(struct engine *engine, struct ask *ask)
{
    claims_trim(engine, ask, 0);
    shape_set_asleep(ask->shape, false);
    ask_wake(engine, ask);
}

bool claim_blocks(const struct claim *claim, const struct ask *other)
{
    struct resources free = node_unused_for(claim->node, claim->ask);
    struct measures available = measures_of(&free);

    return measures_fit(&other->shape->need, &available);
}

struct claim *claims_drop_on(struct engine *engine, struct claim *claim)
{
    struct ask *ask = claim->ask;
    struct node *node = claim->node;
    struct claim *rest = claim, *each, *next;

    while (rest && rest->node == node)
        rest = rest->next;
    DL_FOREACH_SAFE2 (node->claims, each, next, node_next) {
        if (each->ask == ask)
            claim_remove(engine, each);
    }
    node_offer_available(engine, node);
    ask_wake(engine, ask);
    return rest;
}

static bool is_still_permitted(struct engine *engine, struct claim *claim)
{
    engine->claim_in_question = claim;

    bool is_permitted = search_permits(engine, claim->ask, claim->node);

    engine->claim_in_question = NULL;
    return is_permitted;
}

bool claims_confirm(struct engine *engine, struct ask *ask)
{
    struct claim *claim, *next;

    /* All are ready, so offering their room does not reorder the rest. */
    DL_FOREACH_SAFE (ask->claims, claim, next) {
        if (!is_still_permitted(engine, claim))
            node_offer_available(engine, claim_remove(engine, claim));
    }
    if (ask->claim_count < ask->count && ask->claimed_until > 0)
        claims_trim(engine, ask, 0);
    ask_line_up(engine, ask);
    return claims_are_ready(ask);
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
        node_offer_available(engine, node);
}

/* A script repeats most of its claims in each round, so those are left as they are. */
void claims_replace(struct engine *engine, struct ask *ask, struct node *const *nodes, size_t count)
{
    struct node **dropped = NEW_ARRAY(struct node *, ask->claim_count);
    size_t drops = 0;
    struct claim *claim, *next;

    for (size_t i = 0; i < count; i++)
        nodes[i]->claims_wanted++;
    DL_FOREACH_SAFE (ask->claims, claim, next) {
        if (claim->node->claims_wanted > 0)
            claim->node->claims_wanted--;
        else
            dropped[drops++] = claim_remove(engine, claim);
    }
    for (size_t i = 0; i < drops; i++)
        node_offer_available(engine, dropped[i]);
    for (size_t i = 0; i < count; i++) {
        struct node *node = nodes[i];

        if (node->claims_wanted == 0)
            continue;
        node->claims_wanted--;
        if (ask->claim_count < ask->count && node->open && node->partition == ask->usage->partition)
            claim_add(engine, ask, node);
    }
    free(dropped);
}

void engine_claim(struct engine *engine, struct ask *ask, const char *script,
                  struct node *const *nodes, size_t count, int64_t until)
{
    if (count == 0 && !(ask->claimed_by && strcmp(ask->claimed_by, script) == 0))
        return;
    if (ask->held_node && count > 0)
        hold_drop(engine, ask);
    gang_stop_gathering(ask);
    claims_replace(engine, ask, nodes, count);
    /* Two gangs that each had a part of their room could wait for each other. */
    if (ask->gang && ask->claim_count < ask->count)
        claims_trim(engine, ask, 0);
    if (ask->claims) {
        free(ask->claimed_by);
        ask->claimed_by = text_copy(script);
        ask->claimed_until = until;
    }
    ask_wake(engine, ask);
}

/* Also offers the policy again the claims that it has passed over. */
void claims_expire(struct engine *engine)
{
    struct ask *ask, *next;

    DL_FOREACH_SAFE2 (engine->claimants, ask, next, claimant_next) {
        if (ask->claimed_until > 0 && engine->now > ask->claimed_until + LAPSE_MS)
            claims_trim(engine, ask, 0);
        ask->usage->partition->holds_ready |= claims_are_ready(ask);
    }
}
