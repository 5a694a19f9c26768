/* store.h - all that the manager needs of durable storage: values by key, read once at the start,
 * and changed in batches. Keys are paths, so a ZooKeeper tree could hold them as well as a table.
 * Every call blocks. Calls may come from any thread, one at a time. */
#pragma once
#include <stddef.h>
#include <uthash.h>

#include "base/error.h"

struct entry {
    char *key;
    char *value; /* NULL in a batch: erase the key, and every key that starts with it and a slash */
    size_t size;
    struct entry *prev, *next;
    UT_hash_handle hh; /* the journal's */
};

/* Whoever opens a store has it alone. These return 0, or -1 with err set. */
struct store {
    int (*read)(struct store *self, struct entry **entries, struct error *err);

    /* Makes all the changes, in order, or none. Once it succeeds they survive a loss of power. */
    int (*commit)(struct store *self, const struct entry *batch, struct error *err);
    void (*close)(struct store *self);
};

/* Copies the key, and the value unless it is NULL. */
struct entry *entry_append(struct entry **entries, const char *key, const void *value, size_t size);
void entry_remove(struct entry **entries, struct entry *entry);
void entries_free(struct entry *entries);

/* sqlite.c: creates the directory and the store if need be. Returns NULL with err set. */
struct store *sqlite_store_open(const char *directory, struct error *err);
