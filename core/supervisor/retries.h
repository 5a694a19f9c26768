/* retries.h - whether a container's command is run again, as its master's ContainerRetryContext
 * says. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "records.pb-c.h"

/* Zeroed, it has seen none. */
struct retry_history {
    int64_t *times; /* of those that count, oldest first; the owner frees it */
    int32_t count;
};

/* `wanted` may be NULL. Returns after how many milliseconds, or -1 for not again. */
int64_t retries_decide(struct retry_history *history, const Wire__Retries *wanted,
                       int32_t exit_code);
