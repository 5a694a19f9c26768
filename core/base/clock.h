/* clock.h - the time of day, without its jumps. */
#pragma once
#include <stdint.h>

/* Milliseconds since 1970: the system's time at the first call, plus the time that has passed.
 * Setting the system's clock therefore expires no node and no master. */
int64_t clock_now(void);
