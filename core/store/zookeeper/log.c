/* Writing a store: each batch is appended to its log. */
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "base/memory.h"
#include "store/zookeeper/internal.h"

enum {
    ATTEMPTS = 3
};

enum outcome {
    APPENDED,
    OCCUPIED, /* by a chunk of an earlier commit, which had failed without knowing */
    FAILED,
};

enum zookeeper_result zookeeper_store_write(const struct zookeeper_store *store,
                                            struct znode_change *changes, size_t count,
                                            struct error *err)
{
    changes[0] = (struct znode_change){ZNODE_CHECK, store->term, .path = store->paths.term};
    return zookeeper_write(store->client, changes, count, err);
}

static enum outcome compare(const struct zookeeper_store *store, const char *path,
                            const struct jute_writer *chunk, struct error *err)
{
    struct znode found;
    enum outcome outcome = FAILED;

    if (zookeeper_read(store->client, &path, 1, &found, err) == ZOOKEEPER_OK) {
        bool is_same = found.size == chunk->size && !memcmp(found.data, chunk->bytes, chunk->size);

        outcome = is_same ? APPENDED : OCCUPIED;
    }
    znodes_clear(&found, 1);
    return outcome;
}

/* After a lost connection, writing the same node again finds out whether the first write happened.
 * Only this manager can have written in this term. */
static enum outcome append(struct zookeeper_store *store, const struct jute_writer *chunk,
                           struct error *err)
{
    char *path = log_chunk_path(store, store->replica.next);
    struct znode_change changes[] = {{0}, {ZNODE_CREATE, .path = path, chunk->bytes, chunk->size}};
    enum zookeeper_result result = ZOOKEEPER_LOST;
    enum outcome outcome = FAILED;

    for (int attempt = 0; attempt < ATTEMPTS && result == ZOOKEEPER_LOST; attempt++)
        result = zookeeper_store_write(store, changes, COUNT_OF(changes), err);
    if (result == ZOOKEEPER_OK)
        outcome = APPENDED;
    else if (result == ZOOKEEPER_NODE_EXISTS)
        outcome = compare(store, path, chunk, err);
    else if (result == ZOOKEEPER_BAD_VERSION)
        error_set(err, "another manager has taken over the store");
    if (outcome != FAILED)
        store->replica.next++;
    free(path);
    return outcome;
}

static int commit(struct store *self, const struct entry *batch, struct error *err)
{
    struct zookeeper_store *store = (struct zookeeper_store *)self;
    struct jute_writer encoded = {0}, chunk = {0};
    enum outcome outcome = APPENDED;
    struct error why;

    batch_encode(batch, &encoded);
    for (size_t offset = 0; offset < encoded.size && outcome != FAILED;) {
        size_t following = batch_cut_chunk(&encoded, offset, store->chunk_size, &chunk);

        outcome = append(store, &chunk, &why);
        offset = outcome == APPENDED ? following : 0;
    }
    if (outcome != FAILED) {
        store->committed = store->replica.next;
        store->bytes_since_snapshot += (int64_t)encoded.size;
    }
    free(encoded.bytes);
    free(chunk.bytes);
    return outcome == FAILED ? error_set(err, "the store cannot be written: %.1900s", why.text) : 0;
}

bool zookeeper_store_pass_on(struct zookeeper_store *store)
{
    struct entry *gained = store->replica.changes;

    store->replica.changes = NULL;
    pthread_mutex_lock(&store->mutex);
    DL_CONCAT(store->passed_on, gained);
    pthread_mutex_unlock(&store->mutex);
    return gained != NULL;
}

static int read_entries(struct store *self, struct entry **entries, struct error *err)
{
    struct zookeeper_store *store = (struct zookeeper_store *)self;

    (void)err;
    pthread_mutex_lock(&store->mutex);
    *entries = store->is_followed ? store->passed_on : replica_take(&store->replica);
    store->passed_on = NULL;
    pthread_mutex_unlock(&store->mutex);
    return 0;
}

/* The session is the election's. */
static void close_store(struct store *self)
{
    (void)self;
}

void zookeeper_store_init(struct zookeeper_store *store, struct zookeeper *client, const char *root,
                          size_t chunk_size)
{
    store->store = (struct store){read_entries, commit, close_store};
    pthread_mutex_init(&store->mutex, NULL);
    store->client = client;
    store->chunk_size = chunk_size;
    store->paths = (struct store_paths){
        .term = text_format("%s/term", root),
        .index = text_format("%s/index", root),
        .log = text_format("%s/log", root),
        .snapshots = text_format("%s/snapshots", root),
        .standbys = text_format("%s/standbys", root),
    };
}

/* All in one transaction, so that a store that has lost a part is not taken for a new one. */
int zookeeper_store_prepare(const struct zookeeper_store *store, struct error *err)
{
    const struct store_paths *paths = &store->paths;
    char text[INDEX_TEXT_SIZE];
    struct znode_change changes[] = {
        {ZNODE_CREATE, .path = paths->index, text, index_encode(&(struct store_index){0}, text)},
        {ZNODE_CREATE, .path = paths->term},
        {ZNODE_CREATE, .path = paths->log},
        {ZNODE_CREATE, .path = paths->snapshots},
    };
    enum zookeeper_result result = zookeeper_make_path(store->client, paths->standbys, err);

    if (result == ZOOKEEPER_OK)
        result = zookeeper_write(store->client, changes, COUNT_OF(changes), err);
    return result == ZOOKEEPER_OK || result == ZOOKEEPER_NODE_EXISTS ? 0 : -1;
}
