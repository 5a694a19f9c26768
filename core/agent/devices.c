/* The node's GPUs. The manager gives them out; the agent says which are in use, tells each
 * container its own, and has the others closed to it. */
#include <sys/stat.h>

#include "agent/internal.h"

static uint32_t busy_but_for(const struct agent *agent, const struct task *exception)
{
    const struct task *task;
    uint32_t busy = 0;

    DL_FOREACH (agent->current, task)
        busy |= task->ended || task == exception ? 0 : (uint32_t)task->granted->devices;
    return busy;
}

Wire__Devices *devices_describe(Wire__Devices *message, const struct agent *agent)
{
    if (agent->settings.devices == 0)
        return NULL;
    wire__devices__init(message);
    message->present = agent->settings.devices;
    message->busy = busy_but_for(agent, NULL);
    return message;
}

int devices_check(const struct task *task, struct error *err)
{
    uint32_t given = (uint32_t)task->granted->devices;
    uint32_t unusable =
        given ? given & (busy_but_for(task->agent, task) | ~task->agent->settings.devices) : 0;

    return unusable ? error_set(err, "its GPU %d is gone, or still in use", __builtin_ctz(unusable))
                    : 0;
}

char *devices_list(uint32_t mask)
{
    char *list = NULL;
    size_t size;
    FILE *stream = open_memstream(&list, &size);

    for (uint32_t rest = mask; rest; rest &= rest - 1)
        fprintf(stream, "%s%d", rest == mask ? "" : ",", __builtin_ctz(rest));
    fclose(stream);
    return list;
}

void devices_confine(Wire__Limits *limits, int64_t closed[MAX_DEVICES], const struct task *task)
{
    const struct texts *files = &task->agent->settings.device_files;
    uint32_t given = (uint32_t)task->granted->devices;
    struct stat status;

    limits->closed_devices = closed;
    for (int32_t index = 0; index < files->count; index++) {
        if (!((given >> index) & 1) && stat(files->list[index], &status) == 0 &&
            S_ISCHR(status.st_mode))
            closed[limits->n_closed_devices++] = (int64_t)status.st_rdev;
    }
    if (limits->n_closed_devices > 0)
        limits->devices_if_closed =
            devices_list((uint32_t)(((uint64_t)1 << __builtin_popcount(given)) - 1));
}
