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

/* The outcome is the last field, so writing the record again only adds to it. It is not synced:
 * what takes the machine down takes its containers too. */
static bool write_record(const struct custody *custody, Wire__Outcome *outcome)
{
    Wire__ContainerRecord record = WIRE__CONTAINER_RECORD__INIT;

    record.version = CUSTODY_VERSION;
    record.grant = custody->orders->grant;
    record.outcome = outcome;

    ProtobufCBinaryData packed = message_pack(&record);
    bool written = pwrite(custody->record, packed.data, packed.len, 0) == (ssize_t)packed.len;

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
    if (recv(custody->lifeline, exit_code, sizeof *exit_code, MSG_WAITALL) == sizeof *exit_code)
        return true;
    close(custody->lifeline);
    custody->lifeline = -1;
    custody->gives_up_at = clock_now() + custody->orders->patience_ms;
    return false;
}

enum custody_news custody_wait(struct custody *custody, int fd, int64_t until,
                               Wire__Outcome *outcome)
{
    for (int64_t now = clock_now(); now < until; now = clock_now()) {
        struct pollfd sources[] = {
            {fd, POLLIN, 0}, {custody->lifeline, POLLIN, 0}, {custody->listener, POLLIN, 0}};

        /* By now the manager has given the node up, and is running its work elsewhere. */
        if (custody->lifeline < 0 && now >= custody->gives_up_at) {
            outcome->exit_code = EXIT_ABORTED;
            outcome->complaint = "its agent did not come back";
            return CUSTODY_STOP;
        }
        poll(sources, COUNT_OF(sources), (int)(until - now));
        if (sources[0].revents)
            return CUSTODY_READABLE;
        if (sources[1].revents && is_told_to_stop(custody, &outcome->exit_code))
            return CUSTODY_STOP;
        if (sources[2].revents)
            take_calls(custody);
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
