/* clock.h - the time of day, without its jumps, and the jumps apart. */
#pragma once
#include <stdint.h>

/* Milliseconds since 1970: the system's time at the first call, plus the time that has passed.
 * It never jumps, so timeouts are measured by it. It is wrong if the system's clock was. */
int64_t clock_now(void);

/* By how much the system's clock has been set since the first call. Added to clock_now, it gives
 * the time of day. */
int64_t clock_correction(void);
