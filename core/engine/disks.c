/* Nodes' disks, and which of them each container has. A disk keeps its index while anything is on
 * it, whatever its node reports meanwhile. */
#include "engine/internal.h"

static uint64_t bit_of(uint32_t index)
{
    return (uint64_t)1 << index;
}

static bool is_vacant(const struct disk *disk)
{
    return disk->state == DISK_UNREPORTED && disk->containers == 0 && disk->stopping == 0;
}

/* Adds it if need be. Returns NULL if there is no room for it. */
static struct disk *disk_at(struct node *node, const char *path)
{
    struct disk *vacant = NULL;

    for (uint32_t i = 0; i < node->disk_count; i++) {
        if (strcmp(node->disks[i].path, path) == 0)
            return &node->disks[i];
        if (is_vacant(&node->disks[i]))
            vacant = &node->disks[i];
    }
    if (node->disk_count < MAX_DISKS) {
        node->disks = memory_resize(node->disks, (node->disk_count + 1) * sizeof *node->disks);
        vacant = &node->disks[node->disk_count++];
    } else if (vacant) {
        free(vacant->path);
    } else {
        return NULL;
    }
    *vacant = (struct disk){.path = text_copy(path), .state = DISK_UNREPORTED};
    return vacant;
}

void engine_set_disks(struct node *node, const struct disk *disks, uint32_t count)
{
    for (uint32_t i = 0; i < node->disk_count; i++)
        node->disks[i].state = DISK_UNREPORTED;
    for (uint32_t i = 0; i < count; i++) {
        struct disk *disk = disk_at(node, disks[i].path);

        if (!disk)
            continue;
        disk->state = disks[i].state;
        disk->total_mb = disks[i].total_mb;
        disk->free_mb = disks[i].free_mb;
        disk->load = disks[i].load;
    }
}

static void give(struct container *container, uint32_t index)
{
    if (container->disks & bit_of(index))
        return;
    if (!container->disks)
        container->first_disk = (uint8_t)index;
    container->disks |= bit_of(index);
    container->node->disks[index].containers++;
}

void disk_restore(struct container *container, const char *path)
{
    const struct disk *disk = disk_at(container->node, path);

    if (disk)
        give(container, (uint32_t)(disk - container->node->disks));
}

static bool could_have(const struct container *container, uint32_t index)
{
    return index < container->node->disk_count && !(container->disks & bit_of(index)) &&
           container->node->disks[index].state == DISK_GOOD;
}

/* Returns how many disks the container could have, and the one with the fewest containers. */
static int count_candidates(const struct container *container, uint32_t *emptiest)
{
    const struct disk *disks = container->node->disks;
    int count = 0;

    for (uint32_t i = 0; i < container->node->disk_count; i++) {
        if (!could_have(container, i))
            continue;
        if (count++ == 0 || disks[i].containers < disks[*emptiest].containers)
            *emptiest = i;
    }
    return count;
}

void disks_choose(struct engine *engine, struct container *container)
{
    struct policy *policy = engine->policy;
    int wanted = container->usage->app->disks_wanted;

    do {
        uint32_t emptiest = 0;
        int candidates = count_candidates(container, &emptiest);

        if (candidates == 0)
            return;

        int chosen = candidates > 1 && policy->disk ? policy->disk(policy, container) : -1;

        give(container, could_have(container, (uint32_t)chosen) ? (uint32_t)chosen : emptiest);
    } while (--wanted > 0);
}

void disks_release(const struct container *container)
{
    for (uint64_t rest = container->disks; rest; rest &= rest - 1)
        container->node->disks[__builtin_ctzll(rest)].containers--;
}

void disks_count_stopping(struct node *node, uint64_t disks, int sign)
{
    for (uint64_t rest = disks; rest; rest &= rest - 1)
        node->disks[__builtin_ctzll(rest)].stopping += sign;
}

size_t engine_disks_of(const struct container *container, char **paths)
{
    const struct disk *disks = container->node->disks;
    size_t count = 0;

    if (container->disks)
        paths[count++] = disks[container->first_disk].path;
    for (uint64_t rest = container->disks & ~bit_of(container->first_disk); rest; rest &= rest - 1)
        paths[count++] = disks[__builtin_ctzll(rest)].path;
    return count;
}

void disks_free(struct node *node)
{
    for (uint32_t i = 0; i < node->disk_count; i++)
        free(node->disks[i].path);
    free(node->disks);
}
