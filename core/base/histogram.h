/* histogram.h - how a quantity is spread, in buckets that each reach four times as far as the last.
 * Bucket N counts what is at most 4 to the power N and in no earlier one; the last has the rest. */
#pragma once
#include <stdint.h>

enum {
    HISTOGRAM_BUCKETS = 14
};

struct histogram {
    int64_t counts[HISTOGRAM_BUCKETS];
    int64_t sum;
};

void histogram_add(struct histogram *histogram, int64_t value);
