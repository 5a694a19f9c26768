#include "agent/keepalive.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

enum {
    LONGEST_INTERVAL_SECONDS = 60,
    MOST_PROBES = 127, /* Linux's limit: the caller decides when to give up */
};

static void set_option(int socket, int level, int name, int value)
{
    setsockopt(socket, level, name, &value, sizeof value);
}

int keepalive_watch(int socket, int64_t interval_ms)
{
    int watched = socket < 0 ? -1 : fcntl(socket, F_DUPFD_CLOEXEC, 0);
    int64_t seconds = interval_ms < 1000 ? 1 : interval_ms / 1000;

    if (watched < 0)
        return -1;
    if (seconds > LONGEST_INTERVAL_SECONDS)
        seconds = LONGEST_INTERVAL_SECONDS;
    set_option(watched, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(watched, IPPROTO_TCP, TCP_KEEPIDLE, (int)seconds);
    set_option(watched, IPPROTO_TCP, TCP_KEEPINTVL, (int)seconds);
    set_option(watched, IPPROTO_TCP, TCP_KEEPCNT, MOST_PROBES);
    return watched;
}

enum keepalive_state keepalive_check(int watched, int64_t *silence_ms)
{
    struct tcp_info info;
    socklen_t size = sizeof info;
    int unacknowledged;

    if (poll(&(struct pollfd){watched, POLLIN, 0}, 1, 0) > 0 ||
        getsockopt(watched, IPPROTO_TCP, TCP_INFO, &info, &size) < 0 ||
        info.tcpi_state != TCP_ESTABLISHED || ioctl(watched, SIOCOUTQ, &unacknowledged) < 0)
        return KEEPALIVE_OVER;
    *silence_ms = info.tcpi_last_ack_recv;
    return unacknowledged == 0 ? KEEPALIVE_ACKNOWLEDGED : KEEPALIVE_IN_FLIGHT;
}
