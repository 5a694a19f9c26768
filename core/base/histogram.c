#include "base/histogram.h"

void histogram_add(struct histogram *histogram, int64_t value)
{
    int bits = value > 1 ? 64 - __builtin_clzll((uint64_t)value - 1) : 0;
    int bucket = (bits + 1) / 2;

    histogram->counts[bucket < HISTOGRAM_BUCKETS ? bucket : HISTOGRAM_BUCKETS - 1]++;
    histogram->sum += value;
}
