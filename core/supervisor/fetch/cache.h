/* cache.h - what has been fetched to one disk. Supervisors share it through locks on directories.
 * No container can reach it: each gets hard links, so an entry can go while it is in use.
 * All of these work in the cache's directory, which cache_enter makes the current one. */
#pragma once
#include <stdint.h>

#include "base/error.h"

/* Within an entry: where it is made, and what that is renamed to once it is whole. */
#define CACHE_PART "part"
#define CACHE_READY "ready"

/* Returns 0, or -1 with err set. */
int cache_enter(const char *path, struct error *err);

/* Makes the entry if need be, and waits for its lock. Returns its directory, or -1 with err set. */
int cache_lock(const char *key, struct error *err);

/* Takes CACHE_PART from its maker, makes it read-only and renames it. Returns 0, or -1 with err
 * set. */
int cache_seal(const char *key, struct error *err);

/* Removes the entries that have gone unused longest, until the rest are within the size. */
void cache_trim(int64_t most_mb);
