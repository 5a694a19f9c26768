/* A store in memory, which outlasts each manager and fails on demand. */
#include "store/store.h"

#include <string.h>
#include <utlist.h>

#include "seams.h"
#include "store/audit_file.h"

static struct entry *stored;
static enum store_state disk;

void seam_set_store(enum store_state state)
{
    disk = state;
}

static int read_all(struct store *store, struct entry **entries, struct error *err)
{
    const struct entry *entry;

    (void)store;
    (void)err;
    DL_FOREACH (stored, entry)
        entry_append(entries, entry->key, entry->value, entry->size);
    return 0;
}

static void apply(const struct entry *change)
{
    size_t length = strlen(change->key);
    struct entry *entry, *next;

    DL_FOREACH_SAFE (stored, entry, next) {
        if (strncmp(entry->key, change->key, length) != 0)
            continue;
        if (entry->key[length] == '\0' || (entry->key[length] == '/' && !change->value))
            entry_remove(&stored, entry);
    }
    if (change->value)
        entry_append(&stored, change->key, change->value, change->size);
}

static int commit(struct store *store, const struct entry *batch, struct error *err)
{
    (void)store;
    for (const struct entry *change = batch; change && disk != STORE_IS_FULL; change = change->next)
        apply(change);
    return disk == STORE_WORKS ? 0 : error_set(err, "the store cannot be written");
}

static void close_store(struct store *store)
{
    (void)store;
}

struct store *sqlite_store_open(const char *directory, struct error *err)
{
    static struct store store = {read_all, commit, close_store};

    (void)directory;
    (void)err;
    return &store;
}

int audit_file_append(const char *path, const char *lines, size_t size, struct error *err)
{
    (void)path;
    (void)lines;
    (void)size;
    return disk == STORE_IS_FULL ? error_set(err, "the audit log cannot be written") : 0;
}
