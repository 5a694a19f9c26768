/* The agent's hold on each container's supervisor: starting one, finding those that an earlier
 * agent started, and hearing how they end. recovery.h has what passes between them. */
#include <fcntl.h>
#include <unistd.h>

#include "agent/internal.h"
#include "base/files.h"
#include "base/log.h"
#include "supervisor/recovery.h"
#include "supervisor/supervisor.h"

struct supervisor_connection {
    uv_pipe_t pipe;
    struct task *task;
    bool is_leased, takes_signals;
    size_t size;
    char outcome[MAX_COMPLAINT + 32];
};

struct delivery {
    uv_write_t request;
    char bytes[];
};

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void on_delivered(uv_write_t *request, int status)
{
    (void)status;
    free(request);
}

/* Sends a number, and then any bytes. */
static void deliver(struct supervisor_connection *connection, int32_t number,
                    ProtobufCBinaryData rest)
{
    struct delivery *delivery = memory_resize(NULL, sizeof *delivery + sizeof number + rest.len);
    uv_buf_t buffer = uv_buf_init(delivery->bytes, (unsigned)(sizeof number + rest.len));

    memcpy(delivery->bytes, &number, sizeof number);
    if (rest.len > 0)
        memcpy(delivery->bytes + sizeof number, rest.data, rest.len);
    if (uv_write(&delivery->request, (uv_stream_t *)&connection->pipe, &buffer, 1, on_delivered) <
        0)
        free(delivery);
}

static void lend_buffer(uv_handle_t *pipe, size_t suggested, uv_buf_t *buffer)
{
    struct supervisor_connection *connection = (struct supervisor_connection *)pipe;

    (void)suggested;
    *buffer = uv_buf_init(connection->outcome + connection->size,
                          (unsigned)(sizeof connection->outcome - connection->size));
}

/* Its supervisor is gone, and may have left processes and files behind. Another clears them up. */
static void end_after_tidying(struct task *task, int32_t exit_code, const char *complaint)
{
    Wire__Outcome outcome = WIRE__OUTCOME__INIT;

    if (task->tidying) {
        task_end(task, exit_code, complaint);
        return;
    }
    outcome.exit_code = exit_code;
    outcome.complaint = (char *)complaint;

    ProtobufCBinaryData orders = orders_to_tidy(task, &outcome);

    task->tidying = true;
    supervisor_start(task, orders);
    free(orders.data);
}

static void on_read(uv_stream_t *pipe, ssize_t count, const uv_buf_t *buffer)
{
    struct supervisor_connection *connection = (struct supervisor_connection *)pipe;

    (void)buffer;
    if (count >= 0) {
        connection->size += (size_t)count;
        return;
    }

    Wire__Outcome *outcome =
        message_unpack(&wire__outcome__descriptor, connection->outcome, connection->size);

    if (outcome)
        task_end(connection->task, outcome->exit_code, outcome->complaint);
    else
        end_after_tidying(connection->task, EXIT_BY_SIGNAL + SIGKILL, "its supervisor was killed");
    message_free(outcome);
    uv_close((uv_handle_t *)pipe, free_handle);
}

/* The record is that of a supervisor which an earlier agent started, or NULL. */
static struct supervisor_connection *connection_create(struct task *task,
                                                       const Wire__ContainerRecord *record)
{
    struct supervisor_connection *connection = NEW(struct supervisor_connection);

    connection->task = task;
    connection->is_leased = !record || record->leased;
    connection->takes_signals = !record || record->takes_signals;
    task->connection = connection;
    uv_pipe_init(uv_default_loop(), &connection->pipe, false);
    return connection;
}

void supervisor_start(struct task *task, ProtobufCBinaryData orders)
{
    struct supervisor_connection *connection = connection_create(task, NULL);
    int status = spawn_supervisor(task, &connection->pipe);
    struct error why;

    if (status == 0) {
        uv_read_start((uv_stream_t *)&connection->pipe, lend_buffer, on_read);
        deliver(connection, (int32_t)orders.len, orders);
        return;
    }
    error_set(&why, "cannot start a process: %s", uv_strerror(status));
    task_end(task, EXIT_NOT_STARTED, why.text);
    uv_close((uv_handle_t *)&connection->pipe, free_handle);
}

void supervisor_stop(struct task *task, int32_t exit_code)
{
    deliver(task->connection, exit_code, (ProtobufCBinaryData){0});
}

void supervisor_renew(struct task *task, int32_t lease_ms)
{
    if (task->connection->is_leased)
        deliver(task->connection, lease_ms, (ProtobufCBinaryData){0});
}

bool supervisor_signal(struct task *task, int signal)
{
    if (task->connection->takes_signals)
        deliver(task->connection, RECOVERY_SIGNALS - signal, (ProtobufCBinaryData){0});
    return task->connection->takes_signals;
}

static void erase_files(int home, const char *name)
{
    unlink(recovery_address(home, name).sun_path);
    unlinkat(home, name, 0);
}

struct erasure {
    uv_work_t work;
    int home;
    char *name;
};

static void erase_on_worker(uv_work_t *work)
{
    const struct erasure *erasure = (struct erasure *)work;

    erase_files(erasure->home, erasure->name);
}

static void on_erased(uv_work_t *work, int status)
{
    (void)status;
    free(((struct erasure *)work)->name);
    free(work);
}

void supervisor_erase_record(const struct task *task)
{
    struct erasure *erasure = NEW(struct erasure);

    erasure->home = task->agent->home.directory;
    erasure->name = container_name(task->id);
    uv_queue_work(uv_default_loop(), &erasure->work, erase_on_worker, on_erased);
}

/* Returns -1 if the supervisor has gone. */
static int call_supervisor(int home, const char *name)
{
    struct sockaddr_un address = recovery_address(home, name);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    close(fd);
    return -1;
}

/* Its task will be run again, and must not go on running here as well. Accepts -1. */
static void dismiss_supervisor(int fd)
{
    int32_t exit_code = EXIT_ABORTED;

    if (fd >= 0)
        send(fd, &exit_code, sizeof exit_code, MSG_NOSIGNAL);
}

static int adopt(struct agent *agent, const char *name, struct error *err)
{
    int fd = call_supervisor(agent->home.directory, name);
    Wire__ContainerRecord *record =
        recovery_read_record(agent->home.directory, name, &wire__container_record__descriptor);
    bool too_new = record && record->version > RECOVERY_VERSION;
    struct task *task = record && !too_new ? task_create(agent, record->grant) : NULL;

    if (too_new) {
        error_set(err, "the record of %s is of version %d, from a later Heddle", name,
                  record->version);
    } else if (!task) {
        log_warn("the record of %s is damaged, so the container counts as lost", name);
        dismiss_supervisor(fd);
        erase_files(agent->home.directory, name);
    } else if (record->outcome) {
        task_end(task, record->outcome->exit_code, record->outcome->complaint);
    } else if (fd < 0) {
        end_after_tidying(task, EXIT_ABORTED, "it was lost while its agent was down");
    } else {
        uv_pipe_open(&connection_create(task, record)->pipe, fd);
        uv_read_start((uv_stream_t *)&task->connection->pipe, lend_buffer, on_read);
        fd = -1;
    }
    if (fd >= 0)
        close(fd);
    message_free(record);
    return too_new ? -1 : 0;
}

int supervisors_adopt(struct agent *agent, struct error *err)
{
    char *names = file_list(agent->home.path, err), *rest = NULL;
    int result = names ? 0 : -1;

    for (char *name = names ? strtok_r(names, "/", &rest) : NULL; name && result == 0;
         name = strtok_r(NULL, "/", &rest)) {
        if (strstr(name, "container_") == name && !strstr(name, RECOVERY_SOCKET_SUFFIX))
            result = adopt(agent, name, err);
        else if (strstr(name, "application_") == name)
            result = apps_adopt(agent, name, err);
    }
    free(names);
    return result;
}
