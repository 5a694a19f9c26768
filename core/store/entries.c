/* Lists of entries: what a store holds, or a batch of changes to it. */
#include <utlist.h>

#include "base/memory.h"
#include "store/store.h"

struct entry *entry_append(struct entry **entries, const char *key, const void *value, size_t size)
{
    struct entry *entry = NEW(struct entry);

    entry->key = text_copy(key);
    entry->value = value ? memory_copy(value, size) : NULL;
    entry->size = size;
    DL_APPEND(*entries, entry);
    return entry;
}

void entry_remove(struct entry **entries, struct entry *entry)
{
    DL_DELETE(*entries, entry);
    free(entry->key);
    free(entry->value);
    free(entry);
}

void entries_free(struct entry *entries)
{
    while (entries)
        entry_remove(&entries, entries);
}
