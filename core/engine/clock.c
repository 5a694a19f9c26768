/* Time that did not pass as the clock says: a clock that was set, and a manager that was paused. */
#include "engine/internal.h"

/* For a time in which 0 means none. */
static void shift(int64_t *time, int64_t by)
{
    if (*time != 0)
        *time += by;
}

static void shift_app(struct engine *engine, struct app *app, int64_t by)
{
    app->submitted += by;
    app->metered_at += by;
    shift(&app->expires, by);
    for (struct container *container = app->containers; container; container = container->newer)
        container->started += by;
    for (struct ask *ask = app->asks; ask; ask = ask->newer) {
        ask->raised += by;
        shift(&ask->missing_since, by);
        shift(&ask->claimed_until, by);
        shift(&ask->review_at, by);
        shift(&ask->rests_until, by);
        if (ask->timer.linked)
            tree_put(&engine->locality_timers, &ask->timer, ask->timer.key + (double)by, 0);
    }
}

void engine_step_clock(struct engine *engine, int64_t by_ms)
{
    engine->now += by_ms;
    engine->next_tick += by_ms;
    for (struct node *node = engine->nodes; node; node = node->hh.next) {
        node->last_heartbeat += by_ms;
        shift(&node->hold_ends, by_ms);
        readings_step_clock(node, by_ms);
    }
    for (struct app *app = engine->apps; app; app = app->hh.next)
        shift_app(engine, app, by_ms);
    for (struct warning *warning = engine->warnings; warning; warning = warning->next)
        warning->deadline += by_ms;
}

void engine_excuse_silence(struct engine *engine, int64_t ms)
{
    for (struct node *node = engine->nodes; node; node = node->hh.next)
        node->last_heartbeat += ms;
}
