#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "zookeeper/client.h"

/* Creating one that exists needs a right on its parent, and a node that may not be read exists. */
static enum zookeeper_result make(struct zookeeper *client, const char *path, struct error *err)
{
    struct znode node;
    enum zookeeper_result result = zookeeper_read(client, &path, 1, &node, err);

    if (result == ZOOKEEPER_OK && !node.exists)
        result =
            zookeeper_write(client, &(struct znode_change){ZNODE_CREATE, .path = path}, 1, err);
    else if (result == ZOOKEEPER_REFUSED && node.exists)
        result = ZOOKEEPER_OK;
    znodes_clear(&node, 1);
    return result == ZOOKEEPER_NODE_EXISTS ? ZOOKEEPER_OK : result;
}

enum zookeeper_result zookeeper_make_path(struct zookeeper *client, const char *path,
                                          struct error *err)
{
    enum zookeeper_result result = ZOOKEEPER_OK;

    for (const char *end = path; *end && result == ZOOKEEPER_OK;) {
        end = strchrnul(end + 1, '/');

        char *ancestor = memory_copy(path, (size_t)(end - path));

        result = make(client, ancestor, err);
        free(ancestor);
    }
    return result;
}

void znodes_clear(struct znode *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(nodes[i].data);
        nodes[i] = (struct znode){0};
    }
}
