/* Nodes' GPUs, and which container has each. Unlike memory, one is not free when the scheduler ends
 * its container, but when its node says that the process has gone. */
#include "engine/internal.h"

static uint32_t bit_of(int index)
{
    return (uint32_t)1 << index;
}

uint32_t engine_idle_devices(const struct node *node)
{
    const struct devices *devices = node->devices;

    return devices ? devices->present & ~(devices->busy | devices->held) : 0;
}

void engine_set_devices(struct engine *engine, struct node *node, uint32_t present, uint32_t busy)
{
    bool had_any = node->devices != NULL;
    uint32_t idle_before = engine_idle_devices(node);

    if (present == 0 || engine->settings.device_kind == 0) {
        free(node->devices);
        node->devices = NULL;
    } else {
        node->devices = had_any ? node->devices : NEW(struct devices);
        node->devices->kind = engine->settings.device_kind;
        node->devices->present = present;
        node->devices->busy = busy;
    }
    if (had_any != (node->devices != NULL) || idle_before != engine_idle_devices(node))
        node_offer_available(engine, node);
}

static void give(const struct container *container, int index)
{
    struct devices *devices = container->node->devices;

    devices->holders[index] = container_id_of(container);
    devices->held |= bit_of(index);
}

void engine_restore_devices(struct engine *engine, const struct container *container, uint32_t mask)
{
    if (!container->node->devices || mask == 0)
        return;
    for (uint32_t rest = mask; rest; rest &= rest - 1)
        give(container, __builtin_ctz(rest));
    node_offer_available(engine, container->node);
}

/* The search has seen that enough are idle. */
void devices_choose(struct engine *engine, const struct container *container)
{
    struct node *node = container->node;
    struct policy *policy = engine->policy;
    int64_t wanted = container->shape->size.of[node->devices->kind];

    for (int64_t left = wanted; left > 0; left--) {
        uint32_t idle = engine_idle_devices(node);
        bool has_choice = __builtin_popcount(idle) > left && policy->device;
        int chosen = has_choice ? policy->device(policy, container) : -1;
        bool is_idle = chosen >= 0 && chosen < MAX_DEVICES && (idle & bit_of(chosen));

        if (idle == 0)
            abort();
        give(container, is_idle ? chosen : __builtin_ctz(idle));
    }
    if (wanted > 0)
        node_reindex(engine, node);
}

static uint32_t last_given_to(const struct devices *devices, struct container_id id)
{
    uint32_t mask = 0;

    for (uint32_t rest = devices->present | devices->held; rest; rest &= rest - 1) {
        int index = __builtin_ctz(rest);

        if (memcmp(&devices->holders[index], &id, sizeof id) == 0)
            mask |= bit_of(index);
    }
    return mask;
}

uint32_t engine_devices_of(const struct container *container)
{
    const struct devices *devices = container->node->devices;

    return devices ? last_given_to(devices, container_id_of(container)) : 0;
}

bool devices_release(struct node *node, struct container_id id)
{
    uint32_t mask = last_given_to(node->devices, id);

    node->devices->held &= ~mask;
    return mask != 0;
}
