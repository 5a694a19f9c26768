#include "bindings/arena.h"

#include <string.h>

#include "base/memory.h"

/* Block sizes go in steps of 16 bytes up to 1 KB, and then in four steps to each doubling. */
enum {
    STEP = 16,
    SMALL_BITS = 10,
    SMALL_CLASSES = (1 << SMALL_BITS) / STEP,
    CLASSES = 320
};

struct free_block {
    struct free_block *next;
};

/* Lies at the start of its own mapping. */
struct arena {
    _Alignas(STEP) size_t size;
    size_t used;
    struct free_block *free[CLASSES];
};

struct size_class {
    size_t index;
    size_t size;
};

static struct size_class class_of(size_t size)
{
    if (size <= 1 << SMALL_BITS) {
        size_t steps = (size + STEP - 1) / STEP;

        return (struct size_class){steps, steps * STEP};
    }

    size_t bits = 63 - (size_t)__builtin_clzl(size - 1);
    size_t quarters = ((size - 1) >> (bits - 2)) + 1; /* 5 to 8 */

    return (struct size_class){SMALL_CLASSES + (bits - SMALL_BITS) * 4 + quarters - 4,
                               quarters << (bits - 2)};
}

struct arena *arena_create(size_t size, bool is_shared)
{
    struct arena *arena = is_shared ? memory_map_shared(size) : memory_map(size);

    if (!arena)
        return NULL;
    arena->size = size;
    arena->used = sizeof *arena;
    return arena;
}

void arena_destroy(struct arena *arena)
{
    memory_unmap(arena, arena->size);
}

static void *take(struct arena *arena, struct size_class class)
{
    struct free_block *block = arena->free[class.index];

    if (block) {
        arena->free[class.index] = block->next;
        return block;
    }
    if (class.size > arena->size - arena->used)
        return NULL;
    arena->used += class.size;
    return (char *)arena + arena->used - class.size;
}

static void give_back(struct arena *arena, struct free_block *block, struct size_class class)
{
    block->next = arena->free[class.index];
    arena->free[class.index] = block;
}

void *arena_resize(struct arena *arena, void *block, size_t old_size, size_t new_size)
{
    void *moved = NULL;

    if (new_size > 0) {
        if (block && class_of(old_size).index == class_of(new_size).index)
            return block;
        if (!(moved = take(arena, class_of(new_size))))
            return NULL;
        if (block)
            memcpy(moved, block, old_size < new_size ? old_size : new_size);
    }
    if (block)
        give_back(arena, block, class_of(old_size));
    return moved;
}
