#include "agent/checks/health.h"

#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "agent/checks/command.h"
#include "base/memory.h"

enum {
    MAX_REPORT = 1000
};

struct examiner {
    uv_timer_t timer;
    struct health_script script;
    bool has_spoken;
    char *complaint;
};

struct health {
    struct examiner examiners[MAX_HEALTH_SCRIPTS];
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

static void examine_later(struct examiner *examiner)
{
    if (examiner->script.interval_ms > 0) /* as in YARN, 0 is for one run */
        uv_timer_start(&examiner->timer, examine, (uint64_t)examiner->script.interval_ms, 0);
}

static void on_examined(void *context, const struct command_result *result)
{
    struct examiner *examiner = context;

    free(examiner->complaint);
    examiner->complaint = complaint_in(result);
    examiner->has_spoken = true;
    examine_later(examiner);
}

static void examine(uv_timer_t *timer)
{
    struct examiner *examiner = (struct examiner *)timer;

    if (!command_run(examiner->script.command, examiner->script.timeout_ms, on_examined, examiner))
        examine_later(examiner);
}

struct health *health_start(const struct health_settings *settings)
{
    struct health *health = NEW(struct health);

    for (; health->count < settings->count; health->count++) {
        struct examiner *examiner = &health->examiners[health->count];

        examiner->script = settings->scripts[health->count];
        uv_timer_init(uv_default_loop(), &examiner->timer);
        examine(&examiner->timer);
    }
    return health;
}

bool health_is_known(const struct health *health)
{
    for (int i = 0; i < health->count; i++) {
        if (!health->examiners[i].has_spoken)
            return false;
    }
    return true;
}

const char *health_complaint(const struct health *health)
{
    for (int i = 0; i < health->count; i++) {
        if (health->examiners[i].complaint)
            return health->examiners[i].complaint;
    }
    return NULL;
}
