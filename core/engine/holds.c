/* Holding a node for a large ask. Small asks would take each bit of room as it is freed, and the
 * large one would starve. So when the policy's first choice is about to be overtaken on a node,
 * that node takes nothing else until it has room for that ask. The ask still takes room that
 * appears elsewhere, and then lets the node go.
 *
 * Nobody knows whether the containers in the way will end in an hour or never. So a hold on which
 * nothing ends for a long time becomes a claim, and the ask may hold a second node beside it. */
#include "engine/internal.h"

enum {
    MOST_DOUBLINGS = 16
};

int64_t patience_after(const struct engine *engine, uint8_t give_ups)
{
    return engine->settings.hold_patience_ms
           << (give_ups < MOST_DOUBLINGS ? give_ups : MOST_DOUBLINGS);
}

static double most_holds(const struct engine *engine, const struct partition *partition)
{
    return engine->settings.held_nodes_share * partition->open_nodes;
}

bool holds_available(const struct engine *engine, const struct partition *partition)
{
    return partition->held_count < most_holds(engine, partition);
}

bool hold_try(struct engine *engine, struct ask *ask, struct node *node)
{
    struct partition *partition = node->partition;
    bool has_claim_here = !ask->gang && ask->claims && ask->claims->node == node;

    if (ask->held_node || ask->claimed_until > 0 || has_claim_here || node->held_for ||
        !holds_available(engine, partition))
        return false;
    if (!node_could_clear(node, ask->shape, false) || !search_permits(engine, ask, node))
        return false;
    if (ask->failed_hold_serial == node->pooled.serial && node->container_count > 0 &&
        engine->now < node->hold_ends + patience_after(engine, ask->hold_give_ups - 1))
        return false;
    ask->held_node = node;
    node->held_for = ask;
    partition->held_count++;
    DL_APPEND2(partition->held, node, held_prev, held_next);
    node_offer_available(engine, node);
    ask_line_up(engine, ask);
    return true;
}

/* Room was freed on a held node, which is progress. */
void hold_note_available(struct engine *engine, struct node *node)
{
    node->hold_ends = engine->now + patience_after(engine, node->held_for->hold_give_ups);
    if (node_fits(node, node->held_for->shape)) {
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
    node_offer_available(engine, node);
}

/* The policy no longer wants these asks placed, so their nodes must not stand idle. */
void holds_drop_ready(struct engine *engine, struct partition *partition)
{
    struct node *node, *next;

    partition->holds_ready = false;
    DL_FOREACH_SAFE2 (partition->held, node, next, held_next) {
        if (node_fits(node, node->held_for->shape))
            hold_drop(engine, node->held_for);
    }
}

/* Waiting for a master to end could be waiting for ever, since its tasks may need this room. */
static bool claim_instead(struct engine *engine, struct ask *ask, struct node *node)
{
    if (ask->gang || ask->claims || !node_could_clear(node, ask->shape, true))
        return false;
    claim_add(engine, ask, node);
    ask->review_at = engine->now + engine->settings.hold_patience_ms;
    ask_line_up(engine, ask);
    return true;
}

static uint32_t count_claims_from_holds(const struct engine *engine,
                                        const struct partition *partition)
{
    uint32_t count = 0;

    for (const struct ask *ask = engine->claimants; ask; ask = ask->claimant_next)
        count += !ask->gang && ask->claimed_until == 0 && ask->usage->partition == partition;
    return count;
}

void holds_expire(struct engine *engine, struct partition *partition)
{
    struct node *node, *next;
    int64_t claims = -1;

    DL_FOREACH_SAFE2 (partition->held, node, next, held_next) {
        struct ask *ask = node->held_for;

        if (engine->now < node->hold_ends)
            continue;
        claims = claims < 0 ? count_claims_from_holds(engine, partition) : claims;
        hold_drop(engine, ask);
        if ((double)claims < most_holds(engine, partition) && claim_instead(engine, ask, node)) {
            claims++;
        } else {
            ask->failed_hold_serial = node->pooled.serial;
            ask->hold_give_ups += ask->hold_give_ups < MOST_DOUBLINGS;
        }
    }
}

/* From time to time, whoever the policy puts before the ask is offered its room. */
void hold_review_claim(struct engine *engine, struct ask *ask)
{
    bool is_passed_over = claims_are_ready(ask) && !ask->usage->partition->dirty;

    if (!is_passed_over && engine->now < ask->review_at)
        return;
    ask->former_claim = ask->claims->node->pooled;
    claims_reopen(engine, ask);
}

/* Its turn has come, and it has found no room. */
void hold_renew_claim(struct engine *engine, struct ask *ask)
{
    struct pooled former = ask->former_claim;
    struct node *node = former.serial ? pool_at(&engine->node_pool, former.slot) : NULL;

    ask->former_claim.serial = 0;
    if (node && node->pooled.serial == former.serial && node->open && !node->held_for &&
        node->partition == ask->usage->partition && search_permits(engine, ask, node))
        claim_instead(engine, ask, node);
}
