/* Containers between being told to stop and being gone. Memory and vcores are free at once, as in
 * YARN, but a process may still be using what cannot be shared, such as a device. So its node keeps
 * the container until it shows that nothing is left. */
#include "engine/internal.h"

void stopping_add(struct engine *engine, const struct container *container, bool was_reported)
{
    struct node *node = container->node;
    struct stopping *stopping = NEW(struct stopping);

    stopping->container = (struct container){
        .cluster_timestamp = container->cluster_timestamp,
        .app_number = container->app_number,
        .attempt = container->attempt,
        .number = container->number,
        .node = node,
        .state = container->state,
        .first_disk = container->first_disk,
        .disks = container->disks,
    };
    stopping->may_be_starting = !was_reported;
    DL_APPEND(node->stopping, stopping);
    node->stopping_count++;
    engine->stopping_count++;
    disks_count_stopping(container, 1);
}

static void complete(struct engine *engine, struct stopping *stopping)
{
    struct node *node = stopping->container.node;

    container_transition(&stopping->container, ON_FINISH);
    disks_count_stopping(&stopping->container, -1);
    DL_DELETE(node->stopping, stopping);
    node->stopping_count--;
    engine->stopping_count--;
    free(stopping);
}

void stopping_clear(struct engine *engine, struct node *node)
{
    while (node->stopping)
        complete(engine, node->stopping);
}

bool engine_is_stopping(const struct node *node, struct container_id id)
{
    for (const struct stopping *each = node->stopping; each; each = each->next) {
        struct container_id other = container_id_of(&each->container);

        if (memcmp(&id, &other, sizeof id) == 0)
            return true;
    }
    return false;
}

static int compare_listed(const void *a, const void *b)
{
    const struct listed_container *first = a, *second = b;

    return memcmp(&first->id, &second->id, sizeof first->id);
}

void engine_review_stopping(struct engine *engine, struct node *node,
                            struct listed_container *listed, size_t count)
{
    struct stopping *stopping, *next;

    if (count > 0)
        qsort(listed, count, sizeof *listed, compare_listed);
    DL_FOREACH_SAFE (node->stopping, stopping, next) {
        struct listed_container wanted = {.id = container_id_of(&stopping->container)};
        const struct listed_container *found =
            count > 0 ? bsearch(&wanted, listed, count, sizeof *listed, compare_listed) : NULL;

        if (found ? found->finished : !stopping->may_be_starting)
            complete(engine, stopping);
        else
            stopping->may_be_starting = false;
    }
}
