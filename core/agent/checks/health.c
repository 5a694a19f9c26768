#include "agent/checks/health.h"

#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "agent/checks/command.h"
#include "base/memory.h"

enum {
    MAX_REPORT = 1000
};

struct script_runner {
    uv_timer_t timer;
    struct health_script script;
    bool has_spoken;
    char *complaint;
};

struct health {
    struct script_runner runners[MAX_HEALTH_SCRIPTS];
    int count;
};

static char *complaint_in(const struct command_result *result)
{
    char *rest = NULL;

    if (result->timed_out)
        return text_copy("Node health script timed out");
    for (char *line = strtok_r(result->output, "\r\n", &rest); line;
         line = strtok_r(NULL, "\r\n", &rest)) {
        if (strstr(line, "ERROR") == line)
            return memory_copy(line, strnlen(line, MAX_REPORT));
    }
    return NULL;
}

static void examine(uv_timer_t *timer);

static void examine_later(struct script_runner *runner)
{
    if (runner->script.interval_ms > 0) /* as in YARN, 0 is for one run */
        uv_timer_start(&runner->timer, examine, (uint64_t)runner->script.interval_ms, 0);
}

static void on_examined(void *context, const struct command_result *result)
{
    struct script_runner *runner = context;

    free(runner->complaint);
    runner->complaint = complaint_in(result);
    runner->has_spoken = true;
    examine_later(runner);
}

static void examine(uv_timer_t *timer)
{
    struct script_runner *runner = (struct script_runner *)timer;

    if (!command_run(runner->script.command, runner->script.timeout_ms, on_examined, runner))
        examine_later(runner);
}

struct health *health_start(const struct health_settings *settings)
{
    struct health *health = NEW(struct health);

    for (; health->count < settings->count; health->count++) {
        struct script_runner *runner = &health->runners[health->count];

        runner->script = settings->scripts[health->count];
        uv_timer_init(uv_default_loop(), &runner->timer);
        examine(&runner->timer);
    }
    return health;
}

bool health_is_known(const struct health *health)
{
    for (int i = 0; i < health->count; i++) {
        if (!health->runners[i].has_spoken)
            return false;
    }
    return true;
}

const char *health_complaint(const struct health *health)
{
    for (int i = 0; i < health->count; i++) {
        if (health->runners[i].complaint)
            return health->runners[i].complaint;
    }
    return NULL;
}
