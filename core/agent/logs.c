/* Containers' output: reading it for the manager, and deleting it when it is old. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/internal.h"

enum {
    READ_SIZE = 1024 * 1024,
    LONGEST_SWEEP_INTERVAL_S = 600
};

char *logs_directory(const struct agent *agent, struct container_key key)
{
    char *name = key_name(key);
    char *directory = text_format("%s/%s", agent->settings.log_root, name);

    free(name);
    return directory;
}

struct reading {
    uv_work_t work;
    struct rpc_call *call;
    char *directory, *name;
    int64_t offset;
    ssize_t size; /* or minus an errno */
    uint8_t text[READ_SIZE];
};

/* The container owns the directory, and could link a log's name to a file that only the agent may
 * read. So only a regular file of the container's own counts. */
static ssize_t read_own_file(int directory, struct reading *reading)
{
    int fd = openat(directory, reading->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat of_file, of_directory;
    ssize_t size = -EACCES;

    if (fd < 0)
        return errno == ENOENT ? 0 : -errno;
    if (fstat(fd, &of_file) == 0 && fstat(directory, &of_directory) == 0 &&
        S_ISREG(of_file.st_mode) && of_file.st_uid == of_directory.st_uid) {
        size = pread(fd, reading->text, READ_SIZE, reading->offset);
        size = size < 0 ? -errno : size;
    }
    close(fd);
    return size;
}

static void read_on_worker(uv_work_t *work)
{
    struct reading *reading = (struct reading *)work;
    int directory = open(reading->directory, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    if (directory < 0) {
        reading->size = errno == ENOENT ? 0 : -errno;
        return;
    }
    reading->size = read_own_file(directory, reading);
    close(directory);
}

static void on_read(uv_work_t *work, int status)
{
    struct reading *reading = (struct reading *)work;
    Wire__ReadLogReply reply = WIRE__READ_LOG_REPLY__INIT;

    (void)status;
    reply.text = (ProtobufCBinaryData){(size_t)reading->size, reading->text};
    if (reading->size >= 0)
        rpc_reply(reading->call, &reply);
    else
        rpc_fail(reading->call, "java.io.IOException", "cannot read %s: %s", reading->name,
                 strerror((int)-reading->size));
    free(reading->directory);
    free(reading->name);
    free(reading);
}

void logs_read(struct agent *agent, struct rpc_call *call, const Wire__ReadLogRequest *request)
{
    if (strchr(request->name, '/')) {
        rpc_fail(call, "java.io.IOException", "a log's name has no slash");
        return;
    }

    struct reading *reading = memory_resize(NULL, sizeof *reading);

    reading->call = call;
    reading->directory = logs_directory(agent, key_from_wire(request->id));
    reading->name = text_copy(request->name);
    reading->offset = request->offset;
    uv_queue_work(uv_default_loop(), &reading->work, read_on_worker, on_read);
}

static void free_process(uv_handle_t *process)
{
    free(process);
}

static void on_swept(uv_process_t *process, int64_t status, int signal)
{
    (void)status;
    (void)signal;
    uv_close((uv_handle_t *)process, free_process);
}

/* A running container's logs are locked by its supervisor, which touches them when it ends. */
static void sweep(uv_timer_t *timer)
{
    struct agent *agent = OWNER_OF(timer, struct agent, log_sweep);
    char *age = text_format("%d seconds ago", agent->settings.log_retention_seconds);
    char *arguments[] = {
        "find",      (char *)agent->settings.log_root,
        "-maxdepth", "1",
        "-name",     "container_*",
        "-not",      "-newermt",
        age,         "-exec",
        "flock",     "--nonblock",
        "{}",        "rm",
        "-rf",       "--one-file-system",
        "{}",        ";",
        NULL,
    };
    uv_process_options_t options = {.exit_cb = on_swept, .file = "find", .args = arguments};
    uv_process_t *process = NEW(uv_process_t);

    if (uv_spawn(uv_default_loop(), process, &options) < 0)
        on_swept(process, 0, 0);
    free(age);
}

void logs_start_sweeping(struct agent *agent)
{
    int64_t seconds = agent->settings.log_retention_seconds + (int64_t)1;
    uint64_t interval_ms =
        1000 * (seconds < LONGEST_SWEEP_INTERVAL_S ? seconds : LONGEST_SWEEP_INTERVAL_S);

    uv_timer_init(uv_default_loop(), &agent->log_sweep);
    uv_timer_start(&agent->log_sweep, sweep, interval_ms, interval_ms);
}
