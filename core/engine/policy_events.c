/* Telling policies what happens. While a reload is under way there are two: the active one, and a
 * staged one. Applications are replayed to that a few at a time, and from then on it hears all that
 * happens to them. So scheduling goes on while it catches up. */
#include "engine/internal.h"

enum {
    MOST_LISTENERS = 2
};

/* Returns how many policies know of the application. */
static int listeners_of(const struct engine *engine, const struct app *app,
                        struct policy *listeners[MOST_LISTENERS])
{
    int count = 0;

    if (engine->policy && app->accepted)
        listeners[count++] = engine->policy;
    if (engine->staged_policy && app->accepted && app->replay == engine->replay)
        listeners[count++] = engine->staged_policy;
    return count;
}

/* Gives the application's totals. Its containers are never replayed. */
static void introduce(const struct app *app, struct policy *policy)
{
    const struct partition_usage *usage;

    policy->joined(policy, app);
    LL_FOREACH (&app->usage, usage) {
        if (usage->containers > 0)
            policy->charged(policy, usage, &usage->used, usage->containers);
        if (usage->pending > 0)
            policy->waiting(policy, usage);
    }
}

/* The reverse, so that `left` always finds an application that holds and wants nothing. */
static void withdraw(const struct app *app, struct policy *policy)
{
    const struct partition_usage *usage;

    LL_FOREACH (&app->usage, usage) {
        struct partition_usage idle = {.app = usage->app, .partition = usage->partition};

        resources_add(&idle.used, &usage->used, -1);
        if (usage->pending > 0)
            policy->waiting(policy, &idle);
        if (usage->containers > 0)
            policy->charged(policy, usage, &idle.used, -usage->containers);
    }
    policy->left(policy, app);
}

void tell_joined(const struct engine *engine, const struct app *app)
{
    struct policy *listeners[MOST_LISTENERS];

    for (int i = listeners_of(engine, app, listeners); i-- > 0;)
        introduce(app, listeners[i]);
}

void tell_left(const struct engine *engine, const struct app *app)
{
    struct policy *listeners[MOST_LISTENERS];

    for (int i = listeners_of(engine, app, listeners); i-- > 0;)
        withdraw(app, listeners[i]);
}

void tell_waiting(const struct engine *engine, const struct partition_usage *usage)
{
    struct policy *listeners[MOST_LISTENERS];

    for (int i = listeners_of(engine, usage->app, listeners); i-- > 0;)
        listeners[i]->waiting(listeners[i], usage);
}

void tell_charged(const struct engine *engine, const struct partition_usage *usage,
                  const struct resources *change, int64_t containers)
{
    struct policy *listeners[MOST_LISTENERS];

    for (int i = listeners_of(engine, usage->app, listeners); i-- > 0;)
        listeners[i]->charged(listeners[i], usage, change, containers);
}

void tell_resized(const struct engine *engine, const struct partition *partition)
{
    if (engine->policy)
        engine->policy->resized(engine->policy, partition);
    if (engine->staged_policy)
        engine->staged_policy->resized(engine->staged_policy, partition);
}

void engine_stage_policy(struct engine *engine, struct policy *policy)
{
    engine->staged_policy = policy;
    engine->replay++;
    engine->next_to_replay = policy ? engine->apps : NULL;
    for (uint32_t i = 0; policy && i < engine->partition_count; i++)
        policy->resized(policy, engine->partitions[i]);
}

bool engine_replay_to_staged(struct engine *engine, int count)
{
    for (; engine->next_to_replay && count > 0; count--) {
        struct app *app = engine->next_to_replay;

        engine->next_to_replay = app->hh.next;
        app->replay = engine->replay;
        if (app->accepted)
            introduce(app, engine->staged_policy);
    }
    return !engine->next_to_replay;
}
