/* keepalive.h - asks TCP whether the machine at the other end of a connection is still there, while
 * the program there says nothing. */
#pragma once
#include <stdint.h>

/* Has the peer probed this often, but at most once a second. Returns a descriptor that keeps the
 * connection open until the caller closes it, or -1. Accepts -1. */
int keepalive_watch(int socket, int64_t interval_ms);

enum keepalive_state {
    KEEPALIVE_ACKNOWLEDGED, /* its machine has all that was sent */
    KEEPALIVE_IN_FLIGHT,
    KEEPALIVE_OVER, /* the program has spoken, or the connection has ended */
};

/* Sets the time since the last acknowledgement. */
enum keepalive_state keepalive_check(int watched, int64_t *silence_ms);
