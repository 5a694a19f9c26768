#include "store/znodes.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define THREADED
#include <zookeeper/zookeeper.h>

#include "base/clock.h"
#include "base/memory.h"

enum {
    SESSION_MS = 10000,
    PATIENCE_MS = 5000,
    POLL_MS = 10,
    MAX_DEPTH = 64,
    MAX_CONTENT = 1024
};

static int make(zhandle_t *session, const char *path)
{
    char *partial = text_copy(path), *end = partial;
    int status = ZOK;

    while (end && (status == ZOK || status == ZNODEEXISTS)) {
        end = strchr(end + 1, '/');
        if (end)
            *end = '\0';
        /* Creating one that exists needs a right on its parent, which may be closed. */
        status = zoo_exists(session, partial, 0, NULL);
        if (status == ZNONODE)
            status = zoo_create(session, partial, NULL, -1, &ZOO_OPEN_ACL_UNSAFE, 0, NULL, 0);
        if (end)
            *end = '/';
    }
    free(partial);
    return status == ZNODEEXISTS ? ZOK : status;
}

static int remove_beneath(zhandle_t *session, const char *path, int depth)
{
    struct String_vector children = {0};
    int status = zoo_delete(session, path, -1);

    if (status != ZNOTEMPTY || depth == MAX_DEPTH)
        return status == ZNONODE ? ZOK : status;
    status = zoo_get_children(session, path, 0, &children);
    for (int i = 0; i < children.count && status == ZOK; i++) {
        char *child = text_format("%s/%s", path, children.data[i]);

        status = remove_beneath(session, child, depth + 1);
        free(child);
    }
    deallocate_String_vector(&children);
    return status == ZOK ? zoo_delete(session, path, -1) : status;
}

static int remove_all(zhandle_t *session, const struct znode_request *request)
{
    char content[MAX_CONTENT];
    int size = sizeof content;
    int status = request->holding ? zoo_get(session, request->path, 0, content, &size, NULL) : ZOK;

    if (status != ZOK)
        return status == ZNONODE ? ZOK : status;
    if (request->holding &&
        (size != (int)strlen(request->holding) || memcmp(content, request->holding, size) != 0))
        return ZOK;
    return remove_beneath(session, request->path, 0);
}

static void ignore_message(const char *message)
{
    (void)message;
}

int znodes_perform(const struct znode_request *request, struct error *err)
{
    const char *quorum = request->quorum;
    zhandle_t *session = zookeeper_init2(quorum, NULL, SESSION_MS, NULL, NULL, 0, ignore_message);
    int64_t deadline = clock_now() + PATIENCE_MS;
    int status = ZCONNECTIONLOSS;

    if (!session)
        return error_set(err, "ZooKeeper at %s: that is not a list of known HOST:PORT", quorum);
    while (zoo_state(session) != ZOO_CONNECTED_STATE && clock_now() < deadline)
        usleep(POLL_MS * 1000);
    if (request->login)
        zoo_add_auth(session, "digest", request->login, (int)strlen(request->login), NULL, NULL);
    if (zoo_state(session) == ZOO_CONNECTED_STATE)
        status = request->removes ? remove_all(session, request) : make(session, request->path);
    zookeeper_close(session);
    if (status != ZOK)
        return error_set(err, "ZooKeeper at %s: %s: %s", quorum, request->path, zerror(status));
    return 0;
}
