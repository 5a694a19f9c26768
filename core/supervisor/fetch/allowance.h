/* allowance.h - how much one resource may come to, with all that is in it. */
#pragma once
#include <stdint.h>

#include "base/error.h"

struct allowance {
    int64_t most_mb;
    int64_t bytes, entries; /* so far */
};

/* Counts one file or directory. Returns 0, or -1 with err set. */
int allowance_take(struct allowance *allowance, int64_t bytes, struct error *err);
