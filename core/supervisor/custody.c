#include "supervisor/custody.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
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

struct sockaddr_un custody_address(int home, const char *container)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    /* The home's own path may be longer than an address can be. */
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s" CUSTODY_SOCKET_ENDING,
             home, container);
    return address;
}

void *custody_read_record(int home, const char *name, const ProtobufCMessageDescriptor *type)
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
static bool write_record(const struct custody *custody, Wire__Outcome *outcome)
{
    Wire__ContainerRecord record = WIRE__CONTAINER_RECORD__INIT;

    record.version = CUSTODY_VERSION;
    record.grant = custody->orders->grant;
    record.outcome = outcome;
    record.has_leased = record.leased = true;

    ProtobufCBinaryData packed = message_pack(&record);
    bool written = write(custody->record, packed.data, packed.len) == (ssize_t)packed.len;

    free(packed.data);
    return written;
}

static bool start_listening(struct custody *custody)
{
    struct sockaddr_un address = custody_address(CUSTODY_HOME_FD, custody->orders->container);

    custody->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return custody->listener >= 0 &&
           bind(custody->listener, (struct sockaddr *)&address, sizeof address) == 0 &&
           listen(custody->listener, SOMAXCONN) == 0;
}

int custody_begin(struct custody *custody, const Wire__Orders *orders, struct error *err)
{
    int result = 0;

    *custody = (struct custody){.orders = orders, .listener = -1, .lifeline = STDIN_FILENO};
    custody->lease_ends = clock_now() + orders->lease_ms;
    custody->record =
        openat(CUSTODY_HOME_FD, orders->container, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (custody->record < 0 || !write_record(custody, NULL) || !start_listening(custody))
        result = error_set(err, "cannot keep a record of the container: %s", strerror(errno));
    else if (orders->hadoop)
        result = app_record_write(CUSTODY_HOME_FD, orders, err);
    close(CUSTODY_HOME_FD);
    return result;
}

/* Only the latest agent to have called can be alive. */
static void take_calls(struct custody *custody)
{
    int caller;

    while ((caller = accept4(custody->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0) {
        if (custody->lifeline >= 0)
            close(custody->lifeline);
        custody->lifeline = caller;
    }
}

static bool is_told_to_stop(struct custody *custody, int32_t *exit_code)
{
    int32_t number;

    if (recv(custody->lifeline, &number, sizeof number, MSG_WAITALL) != sizeof number) {
        close(custody->lifeline);
        custody->lifeline = -1;
        return false;
    }
    if (number > 0)
        custody->lease_ends = clock_now() + number;
    else
        *exit_code = number;
    return number <= 0;
}

/* A machine that was suspended may be the manager's too. If it is not, the agent will soon hear
 * what to stop. */
static void poll_until(struct custody *custody, struct pollfd *sources, nfds_t count, int64_t until)
{
    int64_t began = clock_now(), timeout_ms = until > began ? until - began : 0;

    poll(sources, count, (int)timeout_ms);

    int64_t lateness = clock_now() - began - timeout_ms;

    if (lateness >= SHORTEST_SUSPENSION_MS)
        custody->lease_ends += lateness;
}

enum custody_news custody_wait(struct custody *custody, int fd, int64_t until,
                               Wire__Outcome *outcome)
{
    while (clock_now() < until) {
        struct pollfd sources[] = {
            {fd, POLLIN, 0}, {custody->lifeline, POLLIN, 0}, {custody->listener, POLLIN, 0}};
        int64_t wakes_at = until < custody->lease_ends ? until : custody->lease_ends;

        poll_until(custody, sources, COUNT_OF(sources), wakes_at);
        if (sources[0].revents)
            return CUSTODY_READABLE;
        if (sources[1].revents && is_told_to_stop(custody, &outcome->exit_code))
            return CUSTODY_STOP;
        if (sources[2].revents)
            take_calls(custody);
        if (!sources[1].revents && clock_now() >= custody->lease_ends) {
            custody->is_fenced = true;
            outcome->exit_code = EXIT_ABORTED;
            outcome->complaint = custody->lifeline < 0 ? "its agent did not come back"
                                                       : "its node lost touch with the manager";
            return CUSTODY_STOP;
        }
    }
    return CUSTODY_TIME_UP;
}

/* An agent that calls after the last take_calls reads the record afterwards, and finds it there. */
void custody_end(struct custody *custody, Wire__Outcome *outcome)
{
    ProtobufCBinaryData packed = message_pack(outcome);

    write_record(custody, outcome);
    take_calls(custody);
    if (custody->lifeline >= 0)
        send(custody->lifeline, packed.data, packed.len, MSG_NOSIGNAL);
    free(packed.data);
}
