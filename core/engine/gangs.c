/* Gangs. Each time that the policy chooses a gang, it gets a claim instead of a container, and
 * with the last claim all of its containers start. Smaller asks cannot take what it has gathered.
 *
 * One gang of each container size gathers at a time. The others start only if all of their room is
 * free at once. An earlier gang takes what it can use from later ones, so no two can wait for
 * each other. */
#include "engine/internal.h"

enum {
    MAX_GATHERING_GANGS = 32 /* in a partition */
};

const struct ask *engine_gang_ahead(const struct ask *ask)
{
    const struct ask *gang;
    int count = 0;

    if (ask->gathering_prev)
        return NULL;
    DL_FOREACH2 (ask->usage->partition->gathering_gangs, gang, gathering_next) {
        if (gang->shape == ask->shape || ++count == MAX_GATHERING_GANGS)
            return gang;
    }
    return NULL;
}

bool gang_may_gather(const struct engine *engine, const struct ask *ask)
{
    return ask->claimed_until == 0 && engine->now >= ask->rests_until && !engine_gang_ahead(ask);
}

static bool might_fit_at_once(const struct ask *ask)
{
    const struct partition *partition = ask->usage->partition;

    for (int kind = 0; kind < RESOURCE_KINDS; kind++) {
        int64_t need = ask->shape->need.of[kind] * ask->count;
        int64_t used = partition->used.of[kind] - partition->used_when_closed.of[kind];

        if (need > 0 && need > partition->total.of[kind] - used)
            return false;
    }
    return true;
}

bool gang_has_chance(const struct engine *engine, const struct ask *ask)
{
    if (engine->container_pool.count + ask->count > MAX_CONTAINERS)
        return false;
    if (ask->claims)
        return true;
    return (gang_may_gather(engine, ask) || might_fit_at_once(ask)) &&
           engine_fit_count_when_empty(ask) >= ask->count;
}

void gang_stop_gathering(struct ask *ask)
{
    if (ask->gathering_prev)
        DL_DELETE2(ask->usage->partition->gathering_gangs, ask, gathering_prev, gathering_next);
    ask->gathering_prev = NULL;
}

void gang_start(struct engine *engine, struct ask *ask)
{
    struct ask *waiting, *next;
    bool was_gathering = ask->gathering_prev != NULL;

    if (!claims_confirm(engine, ask))
        return;
    /* The last container takes the ask with it. */
    for (int64_t left = ask->count; left > 0; left--)
        claim_redeem(engine, ask);
    DL_FOREACH_SAFE2 (was_gathering ? engine->polled : NULL, waiting, next, polled_next) {
        if (waiting->state == ASK_GANG)
            ask_wake(engine, waiting);
    }
}

static void add_claim(struct engine *engine, struct ask *ask, struct node *node)
{
    claim_add(engine, ask, node);
    claims_trim(engine, ask, ask->count);
    ask->review_at = engine->now + patience_after(engine, ask->gang_give_ups);
}

static void note_gathering(const struct engine *engine, struct ask *ask)
{
    if (!ask->gathering_prev && gang_may_gather(engine, ask))
        DL_APPEND2(ask->usage->partition->gathering_gangs, ask, gathering_prev, gathering_next);
}

void gang_gather(struct engine *engine, struct ask *ask, struct node *node)
{
    if (ask->held_node)
        hold_drop(engine, ask);
    add_claim(engine, ask, node);
    note_gathering(engine, ask);
    ask_line_up(engine, ask);
    if (claims_are_ready(ask))
        gang_start(engine, ask);
}

static void ask_script(struct engine *engine, struct ask *ask)
{
    struct policy *policy = engine->policy;
    struct node **nodes = NEW_ARRAY(struct node *, ask->count);
    enum gang_verdict verdict =
        policy->place_gang ? policy->place_gang(policy, ask, nodes) : GANG_ANYWHERE;

    ask->placed_in_tick = engine->tick_number;
    ask->is_placed_by_script = verdict != GANG_ANYWHERE;
    if (ask->is_placed_by_script) {
        if (ask->held_node)
            hold_drop(engine, ask);
        if (!ask->claims)
            ask->review_at = engine->now + patience_after(engine, ask->gang_give_ups);
        claims_replace(engine, ask, nodes, verdict == GANG_PLACED ? (size_t)ask->count : 0);
    }
    free(nodes);
}

/* A script is asked once in a tick, so that two gangs cannot move each other for ever. */
bool gang_follow_script(struct engine *engine, struct ask *ask)
{
    if (ask->claimed_until > 0)
        return false;
    if (ask->placed_in_tick != engine->tick_number)
        ask_script(engine, ask);
    if (!ask->is_placed_by_script)
        return false;
    if (claims_are_ready(ask)) {
        gang_start(engine, ask);
        return true;
    }
    if (ask->claim_count == ask->count && gang_may_gather(engine, ask))
        note_gathering(engine, ask);
    else
        claims_trim(engine, ask, 0);
    ask_park(engine, ask, ASK_GANG);
    return true;
}

bool gang_reserve(struct engine *engine, struct ask *ask, struct node *node)
{
    if (!gang_may_gather(engine, ask))
        return false;
    if (ask->claim_count == ask->count || !node_could_clear(node, ask->shape, true))
        return hold_try(engine, ask, node);
    if (!search_permits(engine, ask, node))
        return false;
    add_claim(engine, ask, node);
    note_gathering(engine, ask);
    ask_line_up(engine, ask);
    return true;
}

/* Whether it could start if all tasks ended, but masters and services went on. */
static bool fits_beside_lasting(const struct engine *engine, const struct ask *ask)
{
    int64_t count = 0;

    for (struct node *node = engine->nodes; node && count < ask->count; node = node->hh.next) {
        if (node->open && node->partition == ask->usage->partition)
            count += node_count_beside_lasting(node, ask->shape);
    }
    return count >= ask->count;
}

/* A gang that has gained nothing for a long time offers its room to whoever the policy puts before
 * it, and gathers the rest again. If it waits for masters, which may in turn wait for its room, it
 * first rests for a while. */
void gang_review_claims(struct engine *engine, struct ask *ask)
{
    bool is_waiting = ask->gathering_prev && (ask->state != ASK_READY || ask->shape->asleep);
    bool is_passed_over = !ask->usage->partition->dirty && !is_waiting;

    if (is_passed_over || engine_fit_count_when_empty(ask) < ask->count) {
        claims_trim(engine, ask, 0);
    } else if (engine->now >= ask->review_at) {
        if (!fits_beside_lasting(engine, ask)) {
            ask->rests_until = engine->now + engine->settings.hold_patience_ms;
            ask->gang_give_ups += ask->gang_give_ups < UINT8_MAX;
        }
        ask->was_stuck = true;
        claims_reopen(engine, ask);
    }
}

static void take_from(struct engine *engine, struct ask *earlier, struct ask *later)
{
    struct claim *claim = later->claims;

    while (claim && earlier->ready_claims < earlier->count) {
        struct node *node = claim->node;

        if (!claim_blocks(claim, earlier) || !search_permits(engine, earlier, node)) {
            claim = claim->next;
            continue;
        }
        claim = claims_drop_on(engine, claim);
        while (earlier->ready_claims < earlier->count && node_fits(node, earlier->shape) &&
               search_permits(engine, earlier, node))
            add_claim(engine, earlier, node);
        ask_wake(engine, earlier);
    }
}

void gangs_break_deadlocks(struct engine *engine, struct partition *partition)
{
    struct ask *earlier, *later, *next;

    DL_FOREACH2 (partition->gathering_gangs, earlier, gathering_next) {
        DL_FOREACH_SAFE2 (earlier->gathering_next, later, next, gathering_next)
            take_from(engine, earlier, later);
    }
}
