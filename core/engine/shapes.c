/* Shapes. When a search finds no room for a shape, the shape falls asleep and its bit leaves the
 * partition's `fit_mask`, so the policy passes over every ask of that shape at once. Freed room
 * wakes the shape by setting the bit again; no application is touched either way. */
#include "engine/internal.h"

struct shape *shape_acquire(const struct engine *engine, struct partition *partition,
                            const struct resources *size, struct user *asker, struct error *err)
{
    struct resources need = *size;
    struct shape *shape;

    HASH_FIND(hh, partition->shapes, size, sizeof *size, shape);
    if (!shape) {
        if (HASH_COUNT(partition->shapes) >= MAX_SHAPES) {
            error_set(err, "at most %d container sizes may be in use at once", MAX_SHAPES);
            return NULL;
        }
        if (asker && user_check_sizes(engine, asker, err) < 0)
            return NULL;
        if (asker) {
            asker->references++;
            asker->shapes++;
        }
        shape = NEW(struct shape);
        shape->first_user = asker;
        shape->partition = partition;
        shape->size = *size;
        if (engine->settings.memory_only)
            need.of[VCORES] = 0;
        shape->need = measures_of(&need);
        HASH_ADD(hh, partition->shapes, size, sizeof *size, shape);
    }
    shape->references++;
    return shape;
}

void shape_release(struct engine *engine, struct shape *shape)
{
    if (--shape->references > 0)
        return;
    if (shape->first_user) {
        shape->first_user->shapes--;
        user_release(engine, shape->first_user);
    }
    HASH_DEL(shape->partition->shapes, shape);
    free(shape);
}

static void count_awake(const struct shape *shape, int sign)
{
    struct partition *partition = shape->partition;

    partition->awake_on_bit[shape->bit] += sign;
    if (partition->awake_on_bit[shape->bit] > 0)
        partition->fit_mask |= 1 << shape->bit;
    else
        partition->fit_mask &= ~(1 << shape->bit);
}

static int least_shared_bit(const struct partition *partition)
{
    int best = 0;

    for (int bit = 1; bit < SHAPE_BITS; bit++) {
        if (partition->shapes_on_bit[bit] < partition->shapes_on_bit[best])
            best = bit;
    }
    return best;
}

/* A shape has a bit only while somebody asks for it. */
void shape_count_ask(struct ask *ask, int sign)
{
    struct shape *shape = ask->shape;
    bool first = sign > 0 && shape->ask_count == 0;

    if (sign > 0)
        DL_APPEND2(shape->asks, ask, shape_prev, shape_next);
    else
        DL_DELETE2(shape->asks, ask, shape_prev, shape_next);
    shape->ask_count += sign;
    if (first)
        shape->bit = least_shared_bit(shape->partition);
    else if (shape->ask_count == 0)
        shape_set_asleep(shape, false);
    else
        return;
    shape->partition->shapes_on_bit[shape->bit] += sign;
    count_awake(shape, sign);
}

void shape_set_asleep(struct shape *shape, bool asleep)
{
    if (shape->asleep == asleep)
        return;
    shape->asleep = asleep;
    count_awake(shape, asleep ? -1 : 1);
    shape_update_watch(shape);
}

void shape_update_watch(struct shape *shape)
{
    bool watched = shape->asleep || shape->parked;

    if (watched && !shape->watched)
        DL_APPEND(shape->partition->watched, shape);
    else if (!watched && shape->watched)
        DL_DELETE(shape->partition->watched, shape);
    shape->watched = watched;
}

void shapes_wake(struct engine *engine, const struct node *node)
{
    struct shape *shape, *next;

    DL_FOREACH_SAFE (node->partition->watched, shape, next) {
        if (!node_fits(node, shape))
            continue;
        shape_set_asleep(shape, false);
        while (shape->parked)
            ask_wake(engine, shape->parked);
    }
}
