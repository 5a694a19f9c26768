#include "base/pool.h"

#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    CHUNK_ITEMS = 1 << POOL_CHUNK_BITS
};

struct free_item {
    struct pooled pooled;
    struct free_item *next;
};

static struct pooled *item_in(const struct pool *pool, uint32_t slot)
{
    char *chunk = pool->chunks[slot / CHUNK_ITEMS];

    return (struct pooled *)(chunk + (slot % CHUNK_ITEMS) * pool->item_size);
}

static size_t chunk_size(const struct pool *pool)
{
    return CHUNK_ITEMS * pool->item_size;
}

static bool add_chunk(struct pool *pool)
{
    char *chunk = memory_map(chunk_size(pool));

    pool->chunks[pool->slots / CHUNK_ITEMS] = chunk;
#ifdef __SANITIZE_ADDRESS__
    __lsan_register_root_region(chunk, chunk_size(pool));
#endif
    return chunk != NULL;
}

static void remove_chunk(const struct pool *pool, char *chunk)
{
#ifdef __SANITIZE_ADDRESS__
    __lsan_unregister_root_region(chunk, chunk_size(pool));
#endif
    ASAN_UNPOISON_MEMORY_REGION(chunk, chunk_size(pool));
    memory_unmap(chunk, chunk_size(pool));
}

void pool_init(struct pool *pool, size_t item_size, uint32_t limit)
{
    *pool = (struct pool){.item_size = item_size, .limit = limit};
    pool->chunks = NEW_ARRAY(char *, limit / CHUNK_ITEMS + 1);
}

void pool_destroy(struct pool *pool)
{
    for (uint32_t slot = 0; slot < pool->slots; slot += CHUNK_ITEMS)
        remove_chunk(pool, pool->chunks[slot / CHUNK_ITEMS]);
    free(pool->chunks);
}

void *pool_take(struct pool *pool)
{
    struct pooled *item = (struct pooled *)pool->free;

    if (item) {
        ASAN_UNPOISON_MEMORY_REGION(item, pool->item_size);
        pool->free = pool->free->next;
        memset(item + 1, 0, pool->item_size - sizeof *item);
    } else if (pool->slots < pool->limit) {
        if (pool->slots % CHUNK_ITEMS == 0 && !add_chunk(pool))
            abort();
        item = item_in(pool, pool->slots);
        item->slot = pool->slots++;
    } else {
        return NULL;
    }
    pool->last_serial = pool->last_serial % INT32_MAX + 1;
    item->serial = pool->last_serial;
    pool->count++;
    return item;
}

void pool_give_back(struct pool *pool, struct pooled *item)
{
    item->serial = 0;
    ((struct free_item *)item)->next = pool->free;
    pool->free = (struct free_item *)item;
    pool->count--;
    ASAN_POISON_MEMORY_REGION(item + 1, pool->item_size - sizeof *item);
}

void *pool_at(const struct pool *pool, uint32_t slot)
{
    if (slot >= pool->slots)
        return NULL;
    struct pooled *item = item_in(pool, slot);
    return item->serial ? item : NULL;
}
