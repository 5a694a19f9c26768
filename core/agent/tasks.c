/* The agent's containers. Each has a supervisor process (supervisor.c), which does all that
 * would block: accounts, directories, and hunting down what the container leaves behind. */
#include "agent/internal.h"
#include "base/clock.h"

enum {
    EXIT_NOT_STARTED = 126,
    EXIT_BY_SIGNAL = 128
};

struct task *task_find(const struct agent *agent, const Wire__ContainerId *id)
{
    struct container_key key = key_from_wire(id);
    struct task *task;

    HASH_FIND(hh, agent->tasks, &key, sizeof key, task);
    return task;
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct task *task = handle->data;

    if (--task->open_handles > 0)
        return;
    task->agent->running--;
    agent_report_soon(task->agent);
}

static void close_handle(void *handle)
{
    if (!uv_is_closing(handle))
        uv_close(handle, on_handle_closed);
}

static void on_supervisor_exit(uv_process_t *supervisor, int64_t status, int signal)
{
    struct task *task = supervisor->data;

    task->exit_code = signal ? EXIT_BY_SIGNAL + signal : (int32_t)status;
    if (task->stopping)
        task->exit_code = task->exit_code_if_stopped;
    close_handle(&task->lifeline);
    close_handle(supervisor);
}

static void lend_complaint(uv_handle_t *complaints, size_t suggested, uv_buf_t *buffer)
{
    struct task *task = complaints->data;
    size_t used = strlen(task->complaint);

    (void)suggested;
    *buffer = uv_buf_init(task->complaint + used, (unsigned)(MAX_COMPLAINT - 1 - used));
}

static void on_complaint(uv_stream_t *complaints, ssize_t count, const uv_buf_t *buffer)
{
    (void)buffer;
    if (count < 0)
        close_handle(complaints);
}

struct delivery {
    uv_write_t request;
    uint32_t size;
    uint8_t *orders;
};

static void on_delivered(uv_write_t *request, int status)
{
    struct delivery *delivery = (struct delivery *)request;

    (void)status;
    free(delivery->orders);
    free(delivery);
}

static void deliver(struct task *task, ProtobufCBinaryData orders)
{
    struct delivery *delivery = NEW(struct delivery);

    delivery->size = (uint32_t)orders.len;
    delivery->orders = orders.data;

    uv_buf_t buffers[] = {
        uv_buf_init((char *)&delivery->size, sizeof delivery->size),
        uv_buf_init((char *)orders.data, delivery->size),
    };

    if (uv_write(&delivery->request, (uv_stream_t *)&task->lifeline, buffers, 2, on_delivered) < 0)
        on_delivered(&delivery->request, 0);
}

static int spawn_supervisor(struct task *task)
{
    char *name = key_name(task->key);
    uv_stdio_container_t stdio[] = {
        {UV_CREATE_PIPE | UV_READABLE_PIPE, {.stream = (uv_stream_t *)&task->lifeline}},
        {UV_IGNORE, {0}},
        {UV_CREATE_PIPE | UV_WRITABLE_PIPE, {.stream = (uv_stream_t *)&task->complaints}},
    };
    uv_process_options_t options = {
        .exit_cb = on_supervisor_exit,
        .file = "/proc/self/exe",
        .args = (char *[]){"heddle", "supervise", name, NULL},
        .flags = UV_PROCESS_DETACHED,
        .stdio_count = COUNT_OF(stdio),
        .stdio = stdio,
    };
    int status = uv_spawn(uv_default_loop(), &task->supervisor, &options);

    free(name);
    return status;
}

void task_start(struct agent *agent, const Wire__ContainerTokenIdentifier *granted,
                ProtobufCBinaryData orders)
{
    struct task *task = NEW(struct task);

    task->agent = agent;
    task->key = key_from_wire(granted->id);
    task->token_expires = granted->expires;
    task->supervisor.data = task->lifeline.data = task->complaints.data = task;
    task->open_handles = 3;
    uv_pipe_init(uv_default_loop(), &task->lifeline, false);
    uv_pipe_init(uv_default_loop(), &task->complaints, false);
    HASH_ADD(hh, agent->tasks, key, sizeof task->key, task);
    DL_APPEND(agent->current, task);
    agent->running++;

    int status = spawn_supervisor(task);

    if (status == 0) {
        uv_read_start((uv_stream_t *)&task->complaints, lend_complaint, on_complaint);
        deliver(task, orders);
    } else {
        snprintf(task->complaint, MAX_COMPLAINT, "cannot start a process: %s", uv_strerror(status));
        close_handle(&task->complaints);
        on_supervisor_exit(&task->supervisor, EXIT_NOT_STARTED, 0);
        free(orders.data);
    }
}

void task_stop(struct task *task, int32_t exit_code)
{
    if (uv_is_closing((uv_handle_t *)&task->lifeline))
        return;
    task->stopping = true;
    task->exit_code_if_stopped = exit_code;
    close_handle(&task->lifeline);
}

void task_forget(struct task *task)
{
    if (task->forgotten)
        return;
    task->forgotten = true;
    DL_DELETE(task->agent->current, task);
    DL_APPEND(task->agent->spent, task);
}

Wire__ContainerStatus *task_status(struct task_status *status, struct task *task)
{
    wire__container_status__init(&status->message);
    status->message.id = key_to_wire(&status->id, task->key);
    if (task->open_handles == 0) {
        status->message.state = WIRE__CONTAINER_STATUS__STATE__COMPLETE;
        status->message.exit_code = task->exit_code;
        status->message.diagnostics = task->complaint;
    }
    return &status->message;
}

void tasks_purge(struct agent *agent)
{
    struct task *task;

    while ((task = agent->spent) && task->open_handles == 0 && task->token_expires < clock_now()) {
        DL_DELETE(agent->spent, task);
        HASH_DEL(agent->tasks, task);
        free(task);
    }
}
