/* How many nodes a container could go to, so that a blacklist can leave it some. */
#include "manager/internal.h"

static bool is_large_enough(const struct engine *engine, const struct resources *total,
                            const struct resources *size)
{
    for (int kind = 0; kind < RESOURCE_KINDS; kind++) {
        bool counts = kind != VCORES || !engine->settings.memory_only;

        if (counts && size->of[kind] > total->of[kind])
            return false;
    }
    return true;
}

static int32_t count_on_host(const struct engine *engine, const struct partition *partition,
                             const struct resources *size, const char *name)
{
    const struct place *host;
    int32_t count = 0;

    HASH_FIND_STR(engine->places, name, host);
    for (const struct node *node = host ? host->nodes : NULL; node; node = node->host_next)
        count += node->open && node->partition == partition &&
                 is_large_enough(engine, &node->total, size);
    return count;
}

static int32_t count_all(const struct engine *engine, const struct partition *partition,
                         const struct resources *size)
{
    int32_t count = 0;

    for (const struct node_size *each = partition->sizes; each; each = each->hh.next) {
        struct resources total;

        for (int kind = 0; kind < RESOURCE_KINDS; kind++)
            total.of[kind] = each->total.of[kind];
        count += is_large_enough(engine, &total, size) ? (int32_t)each->count : 0;
    }
    return count;
}

int32_t manager_count_usable_nodes(const struct manager *manager, const struct app *app,
                                   const char *label, const struct resources *size,
                                   const char *host)
{
    const struct engine *engine = manager->engine;
    struct request request = {.place = "*", .label = label, .size = *size, .count = 1};
    struct error unused;

    if (engine_apply_terms(app, &request, &unused) < 0)
        return 0;

    const struct partition *partition = engine_find_partition(engine, request.label);

    if (!partition)
        return 0;
    return host ? count_on_host(engine, partition, size, host) : count_all(engine, partition, size);
}
