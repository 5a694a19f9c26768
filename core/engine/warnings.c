/* Warnings that containers are to be preempted. Each belongs to the script that gave it, so one
 * script cannot take back another's. The master is told of the earliest. */
#include "engine/internal.h"

static void forget(struct engine *engine, struct warning **link)
{
    struct warning *warning = *link;

    *link = warning->later;
    DL_DELETE(engine->warnings, warning);
    free(warning->script);
    free(warning);
}

static void insert(struct engine *engine, struct warning *warning)
{
    struct warning **link = &warning->container->warning;

    while (*link && (*link)->deadline <= warning->deadline)
        link = &(*link)->later;
    warning->later = *link;
    *link = warning;
    DL_APPEND(engine->warnings, warning);
}

void engine_warn(struct engine *engine, struct container *container, const char *script,
                 int64_t deadline)
{
    struct app *app = container->usage->app;
    struct warning **link = &container->warning;

    if (container->warning)
        DL_DELETE2(app->warnings, container->warning, app_prev, app_next);
    while (*link && strcmp((*link)->script, script) != 0)
        link = &(*link)->later;
    if (*link)
        forget(engine, link);
    if (deadline > 0) {
        struct warning *warning = NEW(struct warning);

        *warning = (struct warning){
            .container = container, .script = text_copy(script), .deadline = deadline};
        insert(engine, warning);
    }
    if (container->warning)
        DL_APPEND2(app->warnings, container->warning, app_prev, app_next);
}

void warnings_clear(struct engine *engine, struct container *container)
{
    while (container->warning)
        engine_warn(engine, container, container->warning->script, 0);
}

void warnings_expire(struct engine *engine)
{
    struct warning *warning, *next;

    DL_FOREACH_SAFE (engine->warnings, warning, next) {
        if (engine->now > warning->deadline + LAPSE_MS)
            engine_warn(engine, warning->container, warning->script, 0);
    }
}
