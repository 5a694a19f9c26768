/* Partitions, and the sizes of the nodes in them. */
#include "engine/internal.h"

struct partition *engine_find_partition(const struct engine *engine, const char *label)
{
    for (uint32_t i = 0; i < engine->partition_count; i++) {
        if (strcmp(engine->partitions[i]->name, label) == 0)
            return engine->partitions[i];
    }
    return NULL;
}

struct partition *partition_named(struct engine *engine, const char *name, struct error *err)
{
    struct partition *known = engine_find_partition(engine, name);

    if (known)
        return known;
    if (engine->partition_count == MAX_PARTITIONS) {
        error_set(err, "a cluster may have at most %d labels", MAX_PARTITIONS);
        return NULL;
    }

    struct partition *partition = NEW(struct partition);

    partition->name = text_copy(name);
    partition->number = engine->partition_count;
    node_index_init(&partition->index);
    engine->partitions[engine->partition_count++] = partition;
    return partition;
}

int engine_declare_label(struct engine *engine, const char *label, bool shared, struct error *err)
{
    struct partition *partition = partition_named(engine, label, err);

    if (partition)
        partition->shared = shared && label[0];
    return partition ? 0 : -1;
}

/* For a change that may lift a limit in any partition. */
void engine_mark_partitions_dirty(struct engine *engine)
{
    for (uint32_t i = 0; i < engine->partition_count; i++)
        partition_mark_dirty(engine, engine->partitions[i]);
}

static void find_largest_node(struct engine *engine)
{
    struct resources *largest = &engine->largest_node;

    *largest = (struct resources){0};
    for (uint32_t i = 0; i < engine->partition_count; i++) {
        for (struct node_size *size = engine->partitions[i]->sizes; size; size = size->hh.next) {
            for (int kind = 0; kind < RESOURCE_KINDS; kind++) {
                if (size->total.of[kind] > largest->of[kind])
                    largest->of[kind] = size->total.of[kind];
            }
        }
    }
}

static void count_size(struct engine *engine, struct partition *partition,
                       const struct measures *total, int sign)
{
    struct node_size *size;

    HASH_FIND(hh, partition->sizes, total, sizeof *total, size);
    if (!size) {
        size = NEW(struct node_size);
        size->total = *total;
        HASH_ADD(hh, partition->sizes, total, sizeof *total, size);
    }
    size->count += sign;

    bool may_change_largest = false;

    for (int kind = 0; kind < RESOURCE_KINDS; kind++) {
        int64_t largest = engine->largest_node.of[kind];

        may_change_largest |= total->of[kind] > largest ||
                              (size->count == 0 && largest > 0 && total->of[kind] == largest);
    }
    if (size->count == 0) {
        HASH_DEL(partition->sizes, size);
        free(size);
    }
    if (may_change_largest)
        find_largest_node(engine);
}

/* A node opens (+1) or closes (-1). */
void partition_count_node(struct engine *engine, const struct node *node, int sign)
{
    struct partition *partition = node->partition;
    struct measures total = measures_of(&node->total);

    resources_add(&partition->total, &node->total, sign);
    partition->open_nodes += sign;
    partition_mark_dirty(engine, partition);
    count_size(engine, partition, &total, sign);
    tell_resized(engine, partition);
}

/* Whether any open node would have room for the shape if it were empty. */
bool partition_could_fit(const struct partition *partition, const struct shape *shape)
{
    for (const struct node_size *size = partition->sizes; size; size = size->hh.next) {
        if (measures_fit(&shape->need, &size->total))
            return true;
    }
    return false;
}

int64_t engine_fit_count_when_empty(const struct ask *ask)
{
    int64_t sum = 0;

    for (const struct node_size *size = ask->usage->partition->sizes; size; size = size->hh.next)
        sum += measures_count(&ask->shape->need, &size->total) * size->count;
    return sum;
}
