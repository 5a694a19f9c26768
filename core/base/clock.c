#include "base/clock.h"

#include <time.h>

static int64_t milliseconds(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

int64_t clock_now(void)
{
    static int64_t offset;

    if (offset == 0)
        offset = milliseconds(CLOCK_REALTIME) - milliseconds(CLOCK_BOOTTIME);
    return offset + milliseconds(CLOCK_BOOTTIME);
}
