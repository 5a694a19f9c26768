#include "supervisor/app_records.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "rpc/message.h"
#include "supervisor/fetch/source.h"
#include "supervisor/recovery.h"

#define RECORD "record"
#define DISK_LINK_PREFIX "disk_"

static bool replace_file(int folder, const char *name, const void *message, const char *temporary)
{
    ProtobufCBinaryData packed = message_pack(message);
    int fd = openat(folder, temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool is_written = fd >= 0 && write(fd, packed.data, packed.len) == (ssize_t)packed.len;

    if (fd >= 0)
        close(fd);
    free(packed.data);
    return is_written && renameat(folder, temporary, folder, name) == 0;
}

static bool add_link(int folder, const char *prefix, const char *suffix, const char *target)
{
    char *name = text_format("%s%s", prefix, suffix);
    bool is_there = symlinkat(target, folder, name) == 0 || errno == EEXIST;

    free(name);
    return is_there;
}

/* Tez runs one task after another in a container, whose command names none of them. */
static bool link_output(int folder, const Wire__Orders *orders)
{
    const char *map = orders->hadoop->map;
    char digest[SOURCE_DIGEST_SIZE];
    bool works = true;

    if (map) {
        unlinkat(folder, map, 0);
        return add_link(folder, "", map, orders->directories[0]->of_app);
    }
    for (size_t i = 0; works && i < orders->n_directories; i++) {
        const char *path = orders->directories[i]->of_app;

        source_digest(path, strlen(path), digest);
        works = add_link(folder, DISK_LINK_PREFIX, digest, path);
    }
    return works;
}

/* The master starts before there is a secret, and a later master must not take it away. */
static bool enter_for_shuffle(int folder, const Wire__Orders *orders)
{
    const Wire__AppRecord *record = orders->hadoop->app;

    if (!record->has_shuffle_secret && faccessat(folder, RECORD, F_OK, 0) == 0)
        return true;
    return replace_file(folder, RECORD, record, orders->container) &&
           (!record->has_shuffle_secret || link_output(folder, orders));
}

/* As on a NodeManager, the first container's token and ACLs hold. */
static bool enter_for_aggregation(int folder, const Wire__Orders *orders)
{
    if (faccessat(folder, AGGREGATION_RECORD, F_OK, 0) < 0 &&
        !replace_file(folder, AGGREGATION_RECORD, orders->aggregation, orders->container))
        return false;
    return add_link(folder, LOGS_LINK_PREFIX, orders->container, orders->log_directory);
}

int app_record_write(int home, const Wire__Orders *orders, struct error *err)
{
    int result = 0;

    mkdirat(home, orders->app, 0700);

    int folder = openat(home, orders->app, O_DIRECTORY | O_CLOEXEC);

    if (folder < 0 || (orders->hadoop && !enter_for_shuffle(folder, orders)) ||
        (orders->aggregation && !enter_for_aggregation(folder, orders)))
        result = error_set(err, "cannot keep a record of %s: %s", orders->app, strerror(errno));
    if (folder >= 0)
        close(folder);
    return result;
}

Wire__AppRecord *app_record_read(int home, const char *app)
{
    char *path = text_format("%s/" RECORD, app);
    Wire__AppRecord *record = recovery_read_record(home, path, &wire__app_record__descriptor);

    free(path);
    return record;
}

/* Takes over the folder. */
static int search_disks(int folder, const char *task)
{
    DIR *listing = fdopendir(folder);
    const struct dirent *entry;
    int found = -1;

    while (listing && found < 0 && (entry = readdir(listing))) {
        char *path = text_format("%s/output/%s", entry->d_name, task);

        if (strstr(path, DISK_LINK_PREFIX) == path && faccessat(folder, path, F_OK, 0) == 0)
            found = openat(folder, entry->d_name, O_PATH | O_DIRECTORY | O_CLOEXEC);
        free(path);
    }
    if (listing)
        closedir(listing);
    return found;
}

int app_record_open_output(int home, const char *app, const char *task)
{
    int folder = openat(home, app, O_DIRECTORY | O_CLOEXEC);
    int directory = folder < 0 ? -1 : openat(folder, task, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (folder >= 0 && directory < 0)
        return search_disks(folder, task);
    if (folder >= 0)
        close(folder);
    return directory;
}
