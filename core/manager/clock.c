/* The manager's three times.
 * - The time of day is the engine's. It follows the system's clock when that is set, and every
 *   deadline moves with it.
 * - Steady time never jumps. Signing keys roll by it, and agents judge tokens by it.
 * - Listening time also stands still while the manager is paused. Silence is measured by it. */
#include "base/clock.h"

#include "base/log.h"
#include "manager/internal.h"

enum {
    SMALLEST_STEP_MS = 500,
    SHORTEST_PAUSE_MS = 250, /* past the moment at which the loop was due to wake */
    LOGGED_PAUSE_MS = 3000,
};

int64_t manager_steady_time(const struct manager *manager)
{
    return manager->engine->now - manager->clock_correction;
}

int64_t manager_listening_time(const struct manager *manager)
{
    return manager_steady_time(manager) - manager->paused_ms;
}

int64_t manager_time_of_day(const struct manager *manager)
{
    return clock_now() + manager->clock_correction;
}

/* Nobody knows when the pause began, so all the time since the last look at the clock is excused.
 */
void manager_advance(struct manager *manager)
{
    struct engine *engine = manager->engine;
    int64_t now = manager_time_of_day(manager), gap = now - engine->now;

    if (now - engine->next_tick >= SHORTEST_PAUSE_MS) {
        manager->paused_ms += gap;
        engine_excuse_silence(engine, gap);
        if (gap >= LOGGED_PAUSE_MS)
            log_warn("the manager was paused or busy for %ld s, which counts as nobody's silence",
                     (long)(gap / 1000));
    }
    engine_advance(engine, now);
}

int64_t manager_follow_clock(struct manager *manager)
{
    int64_t step = clock_correction() - manager->clock_correction;

    if (llabs(step) < SMALLEST_STEP_MS)
        return 0;
    log_warn("the system's clock was set %s by %.1f s", step > 0 ? "forward" : "back",
             (double)llabs(step) / 1000);
    manager->clock_correction += step;
    manager->next_tick += step;
    engine_step_clock(manager->engine, step);
    return step;
}
