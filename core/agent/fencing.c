/* Containers must not go on running once the manager may have started them elsewhere. So each
 * supervisor has a lease, which runs out a little before the node could be given up, and the agent
 * renews it on any evidence that the manager is not counting the node's silence:
 * - it has answered;
 * - its machine refuses the connection, so it is down, and the next one counts from its own start;
 * - its machine has taken a call that it has not answered, so it is paused, which it excuses.
 * With HA, the last two are evidence only if there is some for every manager. */
#include <unistd.h>

#include "agent/internal.h"
#include "agent/keepalive.h"
#include "base/clock.h"
#include "base/log.h"

enum {
    STEPS = 20, /* of the node's expiry: see step_ms */
    SHORTEST_CHECK_MS = 10,
    LONGEST_CHECK_MS = 1000,
};

/* Leases are renewed once a step. They end two steps before the expiry, and the containers are
 * killed one step later. */
static int64_t step_ms(const struct fencing *fencing)
{
    return fencing->expiry_ms / STEPS;
}

static int64_t check_ms(const struct fencing *fencing)
{
    int64_t step = step_ms(fencing);

    if (step > LONGEST_CHECK_MS)
        return LONGEST_CHECK_MS;
    return step > SHORTEST_CHECK_MS ? step : SHORTEST_CHECK_MS;
}

int32_t fencing_lease_ms(const struct agent *agent)
{
    const struct fencing *fencing = &agent->fencing;
    int64_t left = fencing->safe_at + fencing->expiry_ms - 2 * step_ms(fencing) - clock_now();

    return left > 0 ? (int32_t)left : 0;
}

int32_t fencing_grace_ms(const struct agent *agent)
{
    return (int32_t)step_ms(&agent->fencing);
}

static void note_safe(struct agent *agent, int64_t time)
{
    struct fencing *fencing = &agent->fencing;
    struct task *task;

    if (time > fencing->safe_at)
        fencing->safe_at = time;

    int32_t lease_ms = fencing_lease_ms(agent);

    if (lease_ms == 0 || fencing->safe_at - fencing->renewed_at < step_ms(fencing))
        return;
    fencing->renewed_at = fencing->safe_at;
    fencing->has_lease = true;
    DL_FOREACH (agent->current, task) {
        if (!task->ended && !task->tidying)
            supervisor_renew(task, lease_ms);
    }
}

static void note_idle(struct agent *agent, int32_t manager, int64_t time)
{
    int64_t *idle_at = agent->fencing.idle_at, earliest = INT64_MAX;

    if (time > idle_at[manager])
        idle_at[manager] = time;
    for (int32_t i = 0; i < agent->settings.manager_count; i++)
        earliest = idle_at[i] < earliest ? idle_at[i] : earliest;
    note_safe(agent, earliest);
}

void fencing_note_refusal(struct agent *agent, int32_t manager, int64_t time)
{
    if (agent->settings.fencing == FENCE_UNREACHABLE)
        note_idle(agent, manager, time);
}

static void stop_watching(struct fencing *fencing)
{
    if (fencing->unanswered >= 0)
        close(fencing->unanswered);
    fencing->unanswered = -1;
}

void fencing_note_result(struct agent *agent, const struct rpc_result *result)
{
    if (!result->failure || result->refused)
        stop_watching(&agent->fencing);
    if (result->no_listener)
        fencing_note_refusal(agent, agent->active, agent->called_at);
}

void fencing_note_heard(struct agent *agent)
{
    note_safe(agent, agent->called_at);
}

/* The connection is watched even after its call has timed out. New ones would prove nothing for
 * long, since a paused manager's queue of them fills. */
static void watch_unanswered_call(struct agent *agent)
{
    struct fencing *fencing = &agent->fencing;
    bool is_overdue = agent->calling && clock_now() - agent->called_at >= check_ms(fencing);

    if (fencing->unanswered < 0 && is_overdue) {
        fencing->unanswered = keepalive_watch(rpc_client_socket(agent->manager), step_ms(fencing));
        fencing->unanswered_by = agent->active;
    }
    if (fencing->unanswered < 0)
        return;

    int64_t silence_ms;
    enum keepalive_state state = keepalive_check(fencing->unanswered, &silence_ms);

    if (state == KEEPALIVE_ACKNOWLEDGED)
        note_idle(agent, fencing->unanswered_by, clock_now() - silence_ms);
    else if (state == KEEPALIVE_OVER)
        stop_watching(fencing);
}

static void on_check(uv_timer_t *timer)
{
    struct agent *agent = OWNER_OF(timer, struct agent, fencing.timer);
    struct fencing *fencing = &agent->fencing;

    if (agent->settings.fencing == FENCE_OFF)
        note_safe(agent, clock_now());
    else if (agent->settings.fencing == FENCE_UNREACHABLE)
        watch_unanswered_call(agent);
    if (fencing->has_lease && fencing_lease_ms(agent) == 0) {
        fencing->has_lease = false;
        log_warn("the manager may soon give this node up, so its containers are being stopped; "
                 "see heddle.agent.fencing");
    }
    uv_timer_start(timer, on_check, (uint64_t)check_ms(fencing), 0);
}

void fencing_start(struct agent *agent)
{
    struct fencing *fencing = &agent->fencing;

    fencing->expiry_ms = agent->settings.cluster.node_expiry_ms;
    fencing->unanswered = -1;
    uv_timer_init(uv_default_loop(), &fencing->timer);
    uv_timer_start(&fencing->timer, on_check, 0, 0);
}
