#include "supervisor/recovery.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "engine/engine.h"
#include "rpc/message.h"
#include "supervisor/app_records.h"

enum {
    SHORTEST_SUSPENSION_MS = 1000
};

struct sockaddr_un recovery_address(int home, const char *container)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    /* The home's own path may be longer than an address can be. */
    snprintf(address.sun_path, sizeof address.sun_path,
             "/proc/self/fd/%d/%s" RECOVERY_SOCKET_SUFFIX, home, container);
    return address;
}

void *recovery_read_record(int home, const char *name, const ProtobufCMessageDescriptor *type)
{
    int fd = openat(home, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    char bytes[MAX_RECORD_SIZE];

    if (fd < 0)
        return NULL;

    ssize_t size = read(fd, bytes, sizeof bytes);

    close(fd);
    return size < 0 ? NULL : message_unpack(type, bytes, size);
}

/* The second writing follows the first, and a reader merges the two. It is not synced: what takes
 * the machine down takes its containers too. */
static bool write_record(const struct recovery *recovery, Wire__Outcome *outcome)
{
    Wire__ContainerRecord record = WIRE__CONTAINER_RECORD__INIT;

    record.version = RECOVERY_VERSION;
    record.grant = recovery->orders->grant;
    record.outcome = outcome;
    record.has_leased = record.leased = true;
    record.has_takes_signals = record.takes_signals = true;

    ProtobufCBinaryData packed = message_pack(&record);
    bool written = write(recovery->record, packed.data, packed.len) == (ssize_t)packed.len;

    free(packed.data);
    return written;
}

static bool start_listening(struct recovery *recovery)
{
    struct sockaddr_un address = recovery_address(RECOVERY_HOME_FD, recovery->orders->container);

    recovery->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return recovery->listener >= 0 &&
           bind(recovery->listener, (struct sockaddr *)&address, sizeof address) == 0 &&
           listen(recovery->listener, SOMAXCONN) == 0;
}

int recovery_begin(struct recovery *recovery, const Wire__Orders *orders, struct error *err)
{
    int result = 0;

    *recovery = (struct recovery){.orders = orders, .listener = -1, .connection = STDIN_FILENO};
    recovery->lease_ends = clock_now() + orders->lease_ms;
    recovery->record =
        openat(RECOVERY_HOME_FD, orders->container, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (recovery->record < 0 || !write_record(recovery, NULL) || !start_listening(recovery))
        result = error_set(err, "cannot keep a record of the container: %s", strerror(errno));
    else if (orders->hadoop || orders->aggregation)
        result = app_record_write(RECOVERY_HOME_FD, orders, err);
    close(RECOVERY_HOME_FD);
    return result;
}

/* Only the latest agent to have called can be alive. */
static void take_calls(struct recovery *recovery)
{
    int caller;

    while ((caller = accept4(recovery->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0) {
        if (recovery->connection >= 0)
            close(recovery->connection);
        recovery->connection = caller;
    }
}

static bool is_told_to_stop(struct recovery *recovery, int32_t *exit_code)
{
    int32_t number;

    if (recv(recovery->connection, &number, sizeof number, MSG_WAITALL) != sizeof number) {
        close(recovery->connection);
        recovery->connection = -1;
        return false;
    }
    if (number < RECOVERY_SIGNALS) {
        if (recovery->command > 0)
            kill(-recovery->command, RECOVERY_SIGNALS - number);
        return false;
    }
    if (number > 0)
        recovery->lease_ends = clock_now() + number;
    else
        *exit_code = number;
    return number <= 0;
}

/* A machine that was suspended may be the manager's too. If it is not, the agent will soon hear
 * what to stop. */
static void poll_until(struct recovery *recovery, struct pollfd *sources, nfds_t count,
                       int64_t until)
{
    int64_t began = clock_now(), timeout_ms = until > began ? until - began : 0;

    poll(sources, count, (int)timeout_ms);

    int64_t lateness = clock_now() - began - timeout_ms;

    if (lateness >= SHORTEST_SUSPENSION_MS)
        recovery->lease_ends += lateness;
}

enum recovery_event recovery_wait(struct recovery *recovery, int fd, int64_t until,
                                  Wire__Outcome *outcome)
{
    while (clock_now() < until) {
        struct pollfd sources[] = {
            {fd, POLLIN, 0}, {recovery->connection, POLLIN, 0}, {recovery->listener, POLLIN, 0}};
        int64_t wakes_at = until < recovery->lease_ends ? until : recovery->lease_ends;

        poll_until(recovery, sources, COUNT_OF(sources), wakes_at);
        if (sources[0].revents)
            return RECOVERY_READABLE;
        if (sources[1].revents && is_told_to_stop(recovery, &outcome->exit_code))
            return RECOVERY_STOP;
        if (sources[2].revents)
            take_calls(recovery);
        if (!sources[1].revents && clock_now() >= recovery->lease_ends) {
            recovery->is_fenced = true;
            outcome->exit_code = EXIT_ABORTED;
            outcome->complaint = recovery->connection < 0 ? "its agent did not come back"
                                                          : "its node lost touch with the manager";
            return RECOVERY_STOP;
        }
    }
    return RECOVERY_TIME_UP;
}

/* An agent that calls after the last take_calls reads the record afterwards, and finds it there. */
void recovery_end(struct recovery *recovery, Wire__Outcome *outcome)
{
    ProtobufCBinaryData packed = message_pack(outcome);

    write_record(recovery, outcome);
    take_calls(recovery);
    if (recovery->connection >= 0)
        send(recovery->connection, packed.data, packed.len, MSG_NOSIGNAL);
    free(packed.data);
}
