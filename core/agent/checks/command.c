#include "agent/checks/command.h"

#include <signal.h>
#include <stdlib.h>
#include <uv.h>

#include "base/memory.h"

/* After it exits, for the last of its output: a child that it left behind may hold the pipe. */
enum {
    LINGER_MS = 100
};

struct command {
    uv_process_t process;
    uv_pipe_t pipe;
    uv_timer_t deadline;
    int open_handles;
    bool exited, drained, timed_out;
    command_callback *done;
    void *context;
    size_t size;
    char output[MAX_COMMAND_OUTPUT + 1];
};

static void on_closed(uv_handle_t *handle)
{
    struct command *command = handle->data;

    if (--command->open_handles == 0)
        free(command);
}

static void close_all(struct command *command)
{
    uv_close((uv_handle_t *)&command->process, on_closed);
    uv_close((uv_handle_t *)&command->pipe, on_closed);
    uv_close((uv_handle_t *)&command->deadline, on_closed);
}

static void conclude(struct command *command)
{
    command->output[command->size] = '\0';
    close_all(command);
    command->done(command->context, &(struct command_result){command->output, command->timed_out});
}

static void on_deadline(uv_timer_t *deadline)
{
    struct command *command = deadline->data;

    if (command->exited) {
        conclude(command);
        return;
    }
    command->timed_out = true;
    kill(-command->process.pid, SIGKILL);
}

static void on_ended(uv_process_t *process, int64_t status, int signal)
{
    struct command *command = process->data;

    (void)status;
    (void)signal;
    command->exited = true;
    uv_timer_start(&command->deadline, on_deadline, command->drained ? 0 : LINGER_MS, 0);
}

static void lend_buffer(uv_handle_t *pipe, size_t suggested, uv_buf_t *buffer)
{
    static char overflow[BUFSIZ];
    struct command *command = pipe->data;
    size_t space_left = MAX_COMMAND_OUTPUT - command->size;

    (void)suggested;
    *buffer = space_left > 0 ? uv_buf_init(command->output + command->size, (unsigned)space_left)
                             : uv_buf_init(overflow, sizeof overflow);
}

static void on_read(uv_stream_t *pipe, ssize_t count, const uv_buf_t *buffer)
{
    struct command *command = pipe->data;

    (void)buffer;
    if (count >= 0) {
        command->size += command->size < MAX_COMMAND_OUTPUT ? (size_t)count : 0;
        return;
    }
    command->drained = true;
    uv_read_stop(pipe);
    if (command->exited)
        conclude(command);
}

bool command_run(const char *line, int64_t timeout_ms, command_callback *done, void *context)
{
    struct command *command = NEW(struct command);
    uv_stdio_container_t stdio[] = {
        {UV_IGNORE, {0}},
        {UV_CREATE_PIPE | UV_WRITABLE_PIPE, {.stream = (uv_stream_t *)&command->pipe}},
    };
    uv_process_options_t options = {
        .exit_cb = on_ended,
        .file = "/bin/sh",
        .args = (char *[]){"sh", "-c", (char *)line, NULL},
        .flags = UV_PROCESS_DETACHED,
        .stdio_count = COUNT_OF(stdio),
        .stdio = stdio,
    };

    command->done = done;
    command->context = context;
    command->open_handles = 3;
    command->process.data = command->pipe.data = command->deadline.data = command;
    uv_pipe_init(uv_default_loop(), &command->pipe, false);
    uv_timer_init(uv_default_loop(), &command->deadline);
    if (uv_spawn(uv_default_loop(), &command->process, &options) < 0) {
        close_all(command);
        return false;
    }
    uv_read_start((uv_stream_t *)&command->pipe, lend_buffer, on_read);
    if (timeout_ms > 0)
        uv_timer_start(&command->deadline, on_deadline, (uint64_t)timeout_ms, 0);
    return true;
}
