/* resources.h - an amount of each kind of resource: memory in MB, vcores, then custom kinds. */
#pragma once
#include <stdint.h>

enum {
    MEMORY,
    VCORES,
    RESOURCE_KINDS = 8
};

struct resources {
    int64_t of[RESOURCE_KINDS];
};

enum {
    BLENDS = 4,
    MEASURE_COUNT = RESOURCE_KINDS + BLENDS
};

/* Resources as they are compared when looking for room: each kind, and then a few blends of memory
 * and vcores. Knowing only the most memory and the most vcores in a set of nodes, a search would
 * enter every set in which one node has the memory and another the vcores. */
struct measures {
    int32_t of[MEASURE_COUNT];
};
