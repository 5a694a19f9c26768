/* Reading a store: its snapshot once, and then whatever is added to its log. */
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "base/memory.h"
#include "store/zookeeper/internal.h"

enum {
    CHUNKS_AT_ONCE = 32,
    LEAST_FOLDED_SIZE = 256 * 1024,
};

static bool is_beneath_any(struct entry *erasures, const char *key)
{
    struct entry *found = NULL;

    for (const char *end = key; erasures && !found && *end;) {
        end = strchrnul(end + 1, '/');
        HASH_FIND(hh, erasures, key, (size_t)(end - key), found);
    }
    return found != NULL;
}

/* Leaves only the puts that nothing later has replaced or erased. */
static void fold(struct replica *replica)
{
    struct entry *puts = NULL, *erasures = NULL, *kept = NULL, *spent = NULL;

    replica->folded_size = replica->unfolded_size = 0;
    while (replica->changes) {
        struct entry *change = replica->changes->prev, *later;
        size_t length = strlen(change->key);

        DL_DELETE(replica->changes, change);
        HASH_FIND(hh, puts, change->key, length, later);
        if ((later && change->value) || is_beneath_any(erasures, change->key)) {
            DL_PREPEND(spent, change);
        } else if (!change->value) {
            HASH_ADD_KEYPTR(hh, erasures, change->key, length, change);
            DL_PREPEND(spent, change);
        } else {
            HASH_ADD_KEYPTR(hh, puts, change->key, length, change);
            DL_PREPEND(kept, change);
            replica->folded_size += length + change->size;
        }
    }
    HASH_CLEAR(hh, puts);
    HASH_CLEAR(hh, erasures);
    entries_free(spent);
    replica->changes = kept;
}

struct entry *replica_take(struct replica *replica)
{
    fold(replica);

    struct entry *entries = replica->changes;

    replica->changes = NULL;
    return entries;
}

void replica_clear(struct replica *replica)
{
    entries_free(replica->changes);
    free(replica->unfinished.bytes);
    *replica = (struct replica){.is_followed = replica->is_followed};
    if (replica->is_followed)
        entry_append(&replica->changes, "", NULL, 0);
}

static bool take_chunk(struct replica *replica, const struct znode *chunk)
{
    struct jute_writer *batch = &replica->unfinished;

    if (chunk->size == 0)
        return false;
    if (chunk->data[0] & CHUNK_BEGINS_BATCH)
        batch->size = 0;
    jute_put_raw(batch, chunk->data + 1, chunk->size - 1);
    if (!(chunk->data[0] & CHUNK_ENDS_BATCH))
        return true;

    bool is_sound = batch_decode(batch, &replica->changes);

    replica->unfolded_size += batch->size;
    replica->bytes_since_snapshot += (int64_t)batch->size;
    free(batch->bytes);
    *batch = (struct jute_writer){0};
    if (!replica->is_followed &&
        replica->unfolded_size > replica->folded_size / 2 + LEAST_FOLDED_SIZE)
        fold(replica);
    return is_sound;
}

/* Reads some of the log's chunks or, given an index, of its snapshot's. Counts `next` on. A chunk
 * may also be missing because it has just been compacted away, which the next attempt will see. */
static int read_chunks(struct replica *replica, const struct zookeeper_store *store,
                       const struct store_index *snapshot, int64_t *next, int64_t end,
                       struct error *err)
{
    size_t count = end - *next < CHUNKS_AT_ONCE ? (size_t)(end - *next) : CHUNKS_AT_ONCE;
    char *paths[CHUNKS_AT_ONCE] = {0};
    struct znode chunks[CHUNKS_AT_ONCE];

    for (size_t i = 0; i < count; i++) {
        int64_t number = *next + (int64_t)i;

        paths[i] = snapshot ? snapshot_chunk_path(store, snapshot->start, number)
                            : log_chunk_path(store, number);
    }

    bool is_read = zookeeper_read(store->client, (const char *const *)paths, count, chunks, err) ==
                   ZOOKEEPER_OK;

    for (size_t i = 0; i < count; i++) {
        if (is_read && take_chunk(replica, &chunks[i])) {
            ++*next;
        } else if (is_read) {
            error_set(err, "the store in ZooKeeper is damaged: %s is %s", paths[i],
                      chunks[i].exists ? "malformed" : "missing");
            replica_clear(replica);
            is_read = false;
        }
        free(paths[i]);
    }
    znodes_clear(chunks, count);
    return is_read ? 0 : -1;
}

static int read_snapshot(struct replica *replica, const struct zookeeper_store *store,
                         const struct store_index *index, struct error *err)
{
    replica_clear(replica);
    for (int64_t next = 0; next < index->chunks;) {
        if (read_chunks(replica, store, index, &next, index->chunks, err) < 0)
            return -1;
    }
    replica->store_created = index->created;
    replica->next = index->start;
    return 0;
}

int replica_catch_up(struct replica *replica, const struct zookeeper_store *store, int64_t until,
                     struct error *err)
{
    struct store_index index;

    if (index_read(store, &index, err) < 0)
        return -1;
    if ((replica->store_created != index.created || replica->next < index.trimmed) &&
        read_snapshot(replica, store, &index, err) < 0)
        return -1;
    if (replica->snapshot_start != index.start) {
        replica->snapshot_start = index.start;
        replica->bytes_since_snapshot = 0;
    }

    int64_t end = index.end < until ? index.end : until;

    while (replica->next < end) {
        if (read_chunks(replica, store, NULL, &replica->next, end, err) < 0)
            return -1;
    }
    return 0;
}
