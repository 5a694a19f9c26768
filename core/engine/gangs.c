/* Gangs. Each time that the policy chooses a gang, it gets a claim instead of a container, and
 * with the last claim all of its containers start. Smaller asks cannot take what it has gathered.
 * Only one gang gathers at a time, so no two can wait for each other's room. */
#include "engine/internal.h"

bool gang_may_gather(const struct engine *engine, const struct ask *ask)
{
    const struct ask *gatherer = ask->stake->partition->gatherer;

    if (engine->container_pool.count + ask->count > MAX_CONTAINERS)
        return false;
    if (gatherer == ask || ask->claim_count >= ask->count)
        return true;
    return !gatherer && engine_room_when_empty(ask) >= ask->count;
}

void gang_start(struct engine *engine, struct ask *ask)
{
    struct ask *waiting, *next;

    /* The last container takes the ask with it. */
    for (int64_t left = ask->count; left > 0; left--)
        claim_redeem(engine, ask);
    DL_FOREACH_SAFE2 (engine->polled, waiting, next, polled_next) {
        if (waiting->state == ASK_GANG)
            ask_wake(engine, waiting);
    }
}

void gang_gather(struct engine *engine, struct ask *ask, struct node *node)
{
    if (ask->held_node)
        hold_drop(engine, ask);
    if (ask->claim_count < ask->count)
        node->partition->gatherer = ask;
    ask->gathered_at = engine->now;
    claim_add(engine, ask, node);
    claims_trim(engine, ask, ask->count);
    if (claims_are_ready(ask))
        gang_start(engine, ask);
}

/* A gang gives back its room if the policy has stopped choosing it. So does one that has got no
 * more for a long time; for as long again, it then starts only if all its room is free at once. */
void gang_check_progress(struct engine *engine, struct partition *partition)
{
    struct ask *ask = partition->gatherer;
    int64_t patience = engine->settings.hold_patience_ms;

    if (!ask)
        return;

    bool is_passed_over = !partition->stirred && ask->state == ASK_READY && !ask->shape->asleep;
    bool is_stuck = engine->now - ask->gathered_at >= patience;

    if (is_stuck)
        ask->rests_until = engine->now + patience;
    if (is_stuck || is_passed_over || engine_room_when_empty(ask) < ask->count)
        claims_trim(engine, ask, 0);
}
