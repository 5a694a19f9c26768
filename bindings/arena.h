/* arena.h - one mapping that holds all of a Lua VM's memory. Its size is the VM's cap, and
 * unmapping it disposes of a VM that can no longer be trusted to close itself. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

struct arena;

/* Returns NULL if the address space is not to be had. Pages cost nothing until they are used. */
struct arena *arena_create(size_t size, bool is_shared);
void arena_destroy(struct arena *arena);

/* The contract of lua_Alloc: returns NULL when freeing, and when the arena is full. */
void *arena_resize(struct arena *arena, void *block, size_t old_size, size_t new_size);
