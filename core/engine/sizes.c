/* Which container sizes may be asked for, and what they are rounded to. */
#include <inttypes.h>
#include <stdio.h>

#include "engine/internal.h"

enum {
    SIZE_TEXT = 64
};

struct resources engine_largest_container(const struct engine *engine)
{
    struct resources largest = engine->settings.maximum;
    struct resources on_nodes = {0};

    /* Those that are about to come back may be the large ones. */
    if (engine->doubted_nodes > 0)
        return largest;
    for (uint32_t i = 0; i < engine->partition_count; i++) {
        for (struct node_size *size = engine->partitions[i]->sizes; size; size = size->hh.next) {
            for (int kind = MEMORY; kind <= VCORES; kind++) {
                if (size->total.of[kind] > on_nodes.of[kind])
                    on_nodes.of[kind] = size->total.of[kind];
            }
        }
    }
    for (int kind = MEMORY; kind <= VCORES; kind++) {
        if (on_nodes.of[kind] > 0 && on_nodes.of[kind] < largest.of[kind])
            largest.of[kind] = on_nodes.of[kind];
    }
    return largest;
}

static const char *describe(const struct resources *size, char text[SIZE_TEXT])
{
    snprintf(text, SIZE_TEXT, "<memory:%" PRId64 ", vCores:%" PRId64 ">", size->of[MEMORY],
             size->of[VCORES]);
    return text;
}

static int check(const struct engine *engine, const struct resources *size,
                 const struct resources *largest, struct error *err)
{
    char asked[SIZE_TEXT], allowed[SIZE_TEXT];

    for (int kind = 0; kind < engine->settings.kinds; kind++) {
        const char *name = engine->settings.kind[kind].name;

        if (size->of[kind] < 0)
            return error_set(err,
                             "Invalid resource request! Cannot allocate containers as requested "
                             "resource is less than 0! Requested resource type=[%s], Requested "
                             "resource=%s",
                             name, describe(size, asked));
        if (size->of[kind] > largest->of[kind])
            return error_set(err,
                             "Invalid resource request! Cannot allocate containers as requested "
                             "resource is greater than maximum allowed allocation. Requested "
                             "resource type=[%s], Requested resource=%s, maximum allowed "
                             "allocation=%s",
                             name, describe(size, asked), describe(largest, allowed));
    }
    return 0;
}

int engine_normalize(const struct engine *engine, struct resources *size, struct error *err)
{
    struct resources largest = engine_largest_container(engine);

    if (check(engine, size, &largest, err) < 0)
        return -1;
    for (int kind = 0; kind < engine->settings.kinds; kind++) {
        int64_t step = engine->settings.minimum.of[kind];
        int64_t amount = size->of[kind] > step ? size->of[kind] : step;

        if (step > 0)
            amount = (amount + step - 1) / step * step;
        size->of[kind] = amount < largest.of[kind] ? amount : largest.of[kind];
    }
    if (engine->settings.memory_only)
        size->of[VCORES] = 1;
    return 0;
}
