/* pool.h - objects of one size, each known by a slot and a serial number.
 * A slot's memory lasts as long as the pool, so whoever kept the pair can always check whether
 * the object is still there. That is what makes a script's handle on a fact safe. */
#pragma once
#include <stddef.h>
#include <stdint.h>

enum {
    POOL_CHUNK_BITS = 14
};

/* The first member of every object in a pool. */
struct pooled {
    uint32_t slot;
    uint32_t serial; /* 0 while the slot is free */
};

struct pool {
    char **chunks;
    struct free_item *free;
    size_t item_size;
    uint32_t limit;
    uint32_t slots; /* handed out so far */
    uint32_t count; /* in use now */
    uint32_t last_serial;
};

void pool_init(struct pool *pool, size_t item_size, uint32_t limit);
void pool_destroy(struct pool *pool);

/* Returns a zeroed object, or NULL at the limit. */
void *pool_take(struct pool *pool);
void pool_give_back(struct pool *pool, struct pooled *item);

/* Returns NULL if the slot is not in use. */
void *pool_at(const struct pool *pool, uint32_t slot);
