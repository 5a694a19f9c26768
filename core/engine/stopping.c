/* Containers between being told to stop and being gone. Memory and vcores are free at once, as in
 * YARN, but a process may still be using what cannot be shared, such as a device. So its node keeps
 * the container until it shows that nothing is left.
 * Every release passes through here, so a node's are in one array: a list cost a cache miss each.
 */
#include "engine/internal.h"

enum {
    FIRST_CAPACITY = 8
};

void stopping_add(struct engine *engine, const struct container *container, bool was_reported)
{
    struct node *node = container->node;

    if (node->stopping_count == node->stopping_capacity) {
        node->stopping_capacity = node->stopping ? 2 * node->stopping_capacity : FIRST_CAPACITY;
        node->stopping =
            memory_resize(node->stopping, node->stopping_capacity * sizeof *node->stopping);
    }
    node->stopping[node->stopping_count++] = (struct stopping_container){
        .id = container_id_of(container),
        .disks = container->disks,
        .first_disk = container->first_disk,
        .state = container->state,
        .may_be_starting = !was_reported,
    };
    engine->stopping_count++;
    disks_count_stopping(node, container->disks, 1);
}

static void drop_completed(struct engine *engine, struct node *node)
{
    uint32_t kept = 0;
    bool has_freed_device = false;

    for (uint32_t i = 0; i < node->stopping_count; i++) {
        if (node->stopping[i].state == CONTAINER_COMPLETED) {
            disks_count_stopping(node, node->stopping[i].disks, -1);
            has_freed_device |= node->devices && devices_release(node, node->stopping[i].id);
        } else {
            node->stopping[kept++] = node->stopping[i];
        }
    }
    if (has_freed_device)
        node_offer_available(engine, node);
    engine->stopping_count -= node->stopping_count - kept;
    node->stopping_count = kept;
    if (kept == 0) {
        free(node->stopping);
        node->stopping = NULL;
        node->stopping_capacity = 0;
    }
}

void stopping_clear(struct engine *engine, struct node *node)
{
    for (uint32_t i = 0; i < node->stopping_count; i++)
        container_transition(&node->stopping[i].state, ON_FINISH);
    drop_completed(engine, node);
}

bool engine_is_stopping(const struct node *node, struct container_id id)
{
    for (uint32_t i = 0; i < node->stopping_count; i++) {
        if (memcmp(&id, &node->stopping[i].id, sizeof id) == 0)
            return true;
    }
    return false;
}

/* Of ids, or of structs that start with one. */
static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct container_id));
}

void engine_review_stopping(struct engine *engine, struct node *node,
                            struct listed_container *listed, size_t count)
{
    if (count > 0)
        qsort(listed, count, sizeof *listed, compare_ids);
    for (uint32_t i = 0; i < node->stopping_count; i++) {
        struct stopping_container *stopping = &node->stopping[i];
        const struct listed_container *found =
            count > 0 ? bsearch(&stopping->id, listed, count, sizeof *listed, compare_ids) : NULL;

        if (found ? found->finished : !stopping->may_be_starting)
            container_transition(&stopping->state, ON_FINISH);
        stopping->may_be_starting = false;
    }
    drop_completed(engine, node);
}
