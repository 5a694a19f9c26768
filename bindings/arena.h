/* arena.h - one mapping that holds all of a Lua VM's memory, so that unmapping it disposes of a VM
 * that can no longer be trusted to close itself. It knows how much each account has in use. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

enum {
    MAX_ACCOUNTS = 1200
};

struct arena;

/* Returns NULL if the address space is not to be had. Pages cost nothing until they are used.
 * Under a limit on the process's address space, the arena is smaller than asked for. */
struct arena *arena_create(size_t size, bool is_shared);
void arena_destroy(struct arena *arena);

/* The contract of lua_Alloc: returns NULL when freeing, and when the arena is full. A new block is
 * charged to `account`, and a freed one is credited to whichever was charged. */
void *arena_resize(struct arena *arena, int account, void *block, size_t old_size, size_t new_size);

size_t arena_in_use(const struct arena *arena, int account);
