/* The agent's containers. Each has a supervisor process (core/supervisor), which does all that
 * would block: accounts, directories, and hunting down what the container leaves behind. */
#include "agent/internal.h"
#include "base/clock.h"

struct task *task_find(const struct agent *agent, const Wire__ContainerId *id)
{
    struct container_id wanted = id_from_wire(id);
    struct task *task;

    HASH_FIND(hh, agent->tasks, &wanted, sizeof wanted, task);
    return task;
}

struct task *task_create(struct agent *agent, ProtobufCBinaryData grant)
{
    Wire__ContainerTokenIdentifier *granted =
        message_unpack(&wire__container_token_identifier__descriptor, grant.data, grant.len);

    if (!granted)
        return NULL;

    struct task *task = NEW(struct task);

    task->agent = agent;
    task->id = id_from_wire(granted->id);
    task->granted = granted;
    task->token_expires = clock_now() + (granted->expires - granted->created);
    HASH_ADD(hh, agent->tasks, id, sizeof task->id, task);
    DL_APPEND(agent->current, task);
    agent->running++;
    return task;
}

void task_stop(struct task *task, int32_t exit_code)
{
    if (!task->ended && !task->stopping && !task->tidying)
        supervisor_stop(task, exit_code);
    task->stopping = true;
}

/* A container that fails on a bad disk seldom says so itself. */
static char *with_disk_trouble(const struct task *task, const char *complaint)
{
    struct disk_place place;

    for (size_t i = 0; task->exit_code > 0 && !complaint[0] && i < task->granted->n_disks; i++) {
        if (disks_find(task->agent->disks, task->granted->disks[i], &place) &&
            place.state != DISK_GOOD && place.state != DISK_UNREPORTED)
            return text_format("its disk %s is %s", place.path, disk_state_name(place.state));
    }
    return text_copy(complaint);
}

void task_end(struct task *task, int32_t exit_code, const char *complaint)
{
    task->ended = true;
    task->connection = NULL;
    task->exit_code = exit_code;
    task->complaint = with_disk_trouble(task, complaint);
    task->agent->running--;
    if (exit_code == EXIT_DISK_FAILED) {
        task->agent->readings_due = 0;
        disks_check(task->agent->disks);
    }
    agent_report_soon(task->agent);
}

void task_forget(struct task *task)
{
    if (!task->ended || !task->granted)
        return;
    message_free(task->granted);
    task->granted = NULL;
    supervisor_erase_record(task);
    DL_DELETE(task->agent->current, task);
    DL_APPEND(task->agent->spent, task);
}

Wire__ContainerStatus *task_status(struct task_status *status, struct task *task)
{
    wire__container_status__init(&status->message);
    status->message.id = id_to_wire(&status->id, task->id);
    if (task->ended) {
        status->message.state = WIRE__CONTAINER_STATUS__STATE__COMPLETE;
        status->message.exit_code = task->exit_code;
        status->message.diagnostics = task->complaint;
    }
    return &status->message;
}

void task_describe(Wire__NodeContainer *description, const struct task *task)
{
    wire__node_container__init(description);
    description->id = task->granted->id;
    description->size = task->granted->resource;
    description->priority = task->granted->priority;
    description->created = task->granted->created;
    description->request_id = task->granted->request_id;
    description->disks = task->granted->disks;
    description->n_disks = task->granted->n_disks;
    description->has_devices = task->granted->has_devices;
    description->devices = task->granted->devices;
    if (task->ended) {
        description->state = WIRE__CONTAINER_STATUS__STATE__COMPLETE;
        description->exit_code = task->exit_code;
        description->diagnostics = task->complaint;
    }
}

void tasks_purge(struct agent *agent)
{
    struct task *task;

    while ((task = agent->spent) && task->token_expires < clock_now()) {
        DL_DELETE(agent->spent, task);
        HASH_DEL(agent->tasks, task);
        free(task->complaint);
        free(task);
    }
}
