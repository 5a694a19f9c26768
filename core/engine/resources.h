/* resources.h - an amount of each kind of resource: memory in MB, vcores, then custom kinds. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum { MEMORY, VCORES, RESOURCE_KINDS = 8 };

struct resources {
    int64_t of[RESOURCE_KINDS];
};

/* `times` may be negative. */
static inline void resources_add(struct resources *sum, const struct resources *part, int64_t times)
{
    for (int kind = 0; kind < RESOURCE_KINDS; kind++)
        sum->of[kind] += part->of[kind] * times;
}

static inline bool resources_fit(const struct resources *need, const struct resources *room,
                                 int kinds)
{
    for (int kind = 0; kind < kinds; kind++) {
        if (need->of[kind] > room->of[kind])
            return false;
    }
    return true;
}
