#include "supervisor/app_records.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "rpc/message.h"
#include "rpc/records.h"
#include "supervisor/recovery.h"

#define RECORD "record"

/* The master starts before there is a secret, and a later master must not take it away. */
static bool write_record(int folder, const Wire__Orders *orders)
{
    const Wire__AppRecord *record = orders->hadoop->app;

    if (!record->has_shuffle_secret && faccessat(folder, RECORD, F_OK, 0) == 0)
        return true;

    const char *temporary = orders->container;
    ProtobufCBinaryData packed = message_pack(record);
    int fd = openat(folder, temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool is_written = fd >= 0 && write(fd, packed.data, packed.len) == (ssize_t)packed.len;

    if (fd >= 0)
        close(fd);
    free(packed.data);
    return is_written && renameat(folder, temporary, folder, RECORD) == 0;
}

static bool link_map(int folder, const Wire__Orders *orders)
{
    const char *map = orders->hadoop->map;

    if (!map)
        return true;
    unlinkat(folder, map, 0);
    return symlinkat(orders->directories[0]->of_app, folder, map) == 0;
}

int app_record_write(int home, const Wire__Orders *orders, struct error *err)
{
    const Wire__AppId *id = orders->hadoop->app->id;
    char *app = app_name(id->cluster_timestamp, id->number);
    int result = 0;

    mkdirat(home, app, 0700);

    int folder = openat(home, app, O_DIRECTORY | O_CLOEXEC);

    if (folder < 0 || !write_record(folder, orders) || !link_map(folder, orders))
        result = error_set(err, "cannot keep a record of %s: %s", app, strerror(errno));
    if (folder >= 0)
        close(folder);
    free(app);
    return result;
}

Wire__AppRecord *app_record_read(int home, const char *app)
{
    char *path = text_format("%s/" RECORD, app);
    Wire__AppRecord *record = recovery_read_record(home, path, &wire__app_record__descriptor);

    free(path);
    return record;
}

int app_record_open_map(int home, const char *app, const char *map)
{
    char *path = text_format("%s/%s", app, map);
    int directory = openat(home, path, O_PATH | O_DIRECTORY | O_CLOEXEC);

    free(path);
    return directory;
}
