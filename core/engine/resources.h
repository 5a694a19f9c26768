/* resources.h - an amount of each kind of resource: memory in MB, vcores, then custom kinds. */
#pragma once
#include <stdint.h>

enum { MEMORY, VCORES, RESOURCE_KINDS = 8 };

struct resources {
    int64_t of[RESOURCE_KINDS];
};
