#include "base/clock.h"

#include <time.h>

enum {
    READING_MS = 20
};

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

/* A pause between two readings must not pass for a correction. */
int64_t clock_correction(void)
{
    int64_t before, time_of_day;

    do {
        before = clock_now();
        time_of_day = milliseconds(CLOCK_REALTIME);
    } while (clock_now() - before > READING_MS);
    return time_of_day - before;
}
