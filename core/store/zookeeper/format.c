/* The bytes of a store in ZooKeeper. A batch is its keys and values in turn, as ZooKeeper's own
 * encoding has them, with no value for an erasure. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "store/zookeeper/internal.h"

enum {
    VERSION = 1
};

void batch_encode(const struct entry *batch, struct jute_writer *encoded)
{
    for (const struct entry *change = batch; change; change = change->next) {
        jute_put_text(encoded, change->key);
        jute_put_bytes(encoded, change->value, change->size);
    }
}

bool batch_decode(const struct jute_writer *encoded, struct entry **entries)
{
    struct jute_reader reader = {encoded->bytes, .left = encoded->size};

    while (reader.left > 0) {
        size_t key_size, size;
        const char *key_bytes = jute_get_bytes(&reader, &key_size);
        const char *value = jute_get_bytes(&reader, &size);

        if (!key_bytes || reader.is_short)
            return false;

        char *key = memory_copy(key_bytes, key_size);

        entry_append(entries, key, value, size);
        free(key);
    }
    return true;
}

size_t batch_cut_chunk(const struct jute_writer *encoded, size_t offset, size_t chunk_size,
                       struct jute_writer *chunk)
{
    size_t end = encoded->size - offset > chunk_size ? offset + chunk_size : encoded->size;
    uint8_t flags =
        (offset == 0 ? CHUNK_BEGINS_BATCH : 0) | (end == encoded->size ? CHUNK_ENDS_BATCH : 0);

    chunk->size = 0;
    jute_put_raw(chunk, &flags, 1);
    if (end > offset)
        jute_put_raw(chunk, encoded->bytes + offset, end - offset);
    return end;
}

size_t index_encode(const struct store_index *index, char text[INDEX_TEXT_SIZE])
{
    return (size_t)snprintf(text, INDEX_TEXT_SIZE,
                            "version %d start %" PRId64 " chunks %" PRId64 " trimmed %" PRId64,
                            VERSION, index->start, index->chunks, index->trimmed);
}

static int index_decode(const struct znode *node, const char *path, struct store_index *index,
                        struct error *err)
{
    int version = 0;
    int fields =
        sscanf(node->data, "version %9d start %18" SCNd64 " chunks %9" SCNd64 " trimmed %18" SCNd64,
               &version, &index->start, &index->chunks, &index->trimmed);

    if (version > VERSION)
        return error_set(err, "the store in ZooKeeper is of version %d, from a later Heddle",
                         version);
    if (fields != 4)
        return error_set(err, "the store in ZooKeeper is damaged: %s is malformed", path);
    index->version = node->version;
    index->created = node->created;
    return 0;
}

/* If the log is trimmed between the two reads, it only seems shorter than it is. */
int index_read(const struct zookeeper_store *store, struct store_index *index, struct error *err)
{
    const char *paths[] = {store->paths.index, store->paths.log};
    struct znode nodes[COUNT_OF(paths)];
    int result = -1;

    if (zookeeper_read(store->client, paths, COUNT_OF(paths), nodes, err) != ZOOKEEPER_OK) {
        result = -1;
    } else if (!nodes[0].exists || !nodes[1].exists) {
        error_set(err, "there is no store in ZooKeeper: %s is missing", paths[nodes[0].exists]);
    } else if (index_decode(&nodes[0], paths[0], index, err) == 0) {
        index->end = index->trimmed + nodes[1].children;
        result = 0;
    }
    znodes_clear(nodes, COUNT_OF(nodes));
    return result;
}

char *log_chunk_path(const struct zookeeper_store *store, int64_t number)
{
    return text_format("%s/%" PRId64, store->paths.log, number);
}

char *snapshot_chunk_path(const struct zookeeper_store *store, int64_t start, int64_t number)
{
    return text_format("%s/%" PRId64 "-%" PRId64, store->paths.snapshots, start, number);
}
