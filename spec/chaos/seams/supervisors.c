/* An agent's supervisors, records and logs. machine.lua plays their parts. */
#include <stdlib.h>

#include "agent/internal.h"
#include "seams.h"

int home_open(struct home *home, const struct agent_settings *settings, struct error *err)
{
    (void)err;
    home->path = text_format("%s/home-%d", settings->state_directory, settings->listen.port);
    home->last_port = settings->listen.port;
    return 0;
}

int home_note_port(const struct home *home, int32_t port, struct error *err)
{
    (void)home;
    (void)port;
    (void)err;
    return 0;
}

static void post(struct effect effect, const struct task *task)
{
    char *name = container_name(task->id);

    effect.subject = (void *)task;
    effect.name = name;
    effect_post(effect);
    free(name);
}

void supervisor_start(struct task *task, ProtobufCBinaryData orders)
{
    post((struct effect){"start", .bytes = orders.data, .size = orders.len}, task);
}

void supervisor_stop(struct task *task, int32_t exit_code)
{
    post((struct effect){"stop", .number = exit_code}, task);
}

void supervisor_renew(struct task *task, int32_t lease_ms)
{
    post((struct effect){"renew", .number = lease_ms}, task);
}

bool supervisor_signal(struct task *task, int signal)
{
    (void)task;
    (void)signal;
    return false;
}

void supervisor_erase_record(const struct task *task)
{
    post((struct effect){.kind = "erase"}, task);
}

int supervisors_adopt(struct agent *agent, struct error *err)
{
    (void)err;
    effect_post((struct effect){"adopt", .subject = agent});
    return 0;
}

void *seam_adopt_task(void *agent, const void *grant, size_t size)
{
    return task_create(agent, (ProtobufCBinaryData){size, (uint8_t *)grant});
}

void seam_end_task(void *task, int32_t exit_code)
{
    task_end(task, exit_code, "");
}

void logs_read(struct agent *agent, struct rpc_call *call, const Wire__ReadLogRequest *request)
{
    (void)agent;
    (void)request;
    rpc_fail_unknown_method(call);
}

void logs_start(struct agent *agent)
{
    (void)agent;
}
