#include "store/audit_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"

enum {
    MAX_SIZE = 64 * 1024 * 1024,
    OLDER_FILES = 9
};

static void rotate(const char *path)
{
    for (int age = OLDER_FILES; age > 0; age--) {
        char *newer = age > 1 ? text_format("%s.%d", path, age - 1) : text_copy(path);
        char *older = text_format("%s.%d", path, age);

        rename(newer, older);
        free(newer);
        free(older);
    }
}

/* The file is opened each time, so an operator may move it away whenever they like. */
int audit_file_append(const char *path, const char *lines, size_t size, struct error *err)
{
    if (file_status(path).size >= MAX_SIZE)
        rotate(path);

    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    ssize_t written = fd < 0 ? -1 : write(fd, lines, size);
    int cause = written < 0 ? errno : ENOSPC;
    bool whole = written == (ssize_t)size;

    if (written > 0 && !whole && ftruncate(fd, lseek(fd, 0, SEEK_END) - written) < 0)
        cause = errno;
    if (fd >= 0)
        close(fd);
    return whole ? 0 : error_set(err, "%s cannot be written: %s", path, strerror(cause));
}
