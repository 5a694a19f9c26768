/* The file system of a cluster that has no HDFS. Only the directories that are made for users'
 * containers are theirs, so no path here leads through a link of a user's making. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "store/file_backends.h"

enum {
    NOBODY = 65534,
    BUFFER_SIZE = 16384
};

static enum file_outcome failure(const char *path, struct error *err)
{
    int cause = errno;

    error_set(err, "%s: %s", path, strerror(cause));
    return cause == ENOENT ? OUTCOME_ABSENT : OUTCOME_UNAVAILABLE;
}

static enum file_outcome read_file(const char *path, FILE *output, struct error *err)
{
    char block[BUFFER_SIZE];
    ssize_t size = 0;

    if (file_status(path).size > (int64_t)MAX_DOCUMENT_MB << 20) {
        error_set(err, "%s: larger than %d MB", path, MAX_DOCUMENT_MB);
        return OUTCOME_REFUSED;
    }

    int fd = open(path, O_RDONLY | O_CLOEXEC);

    while (fd >= 0 && (size = read(fd, block, sizeof block)) > 0)
        fwrite(block, 1, size, output);

    enum file_outcome outcome = fd < 0 || size < 0 ? failure(path, err) : OUTCOME_DONE;

    if (fd >= 0)
        close(fd);
    return outcome;
}

static bool write_and_sync(const char *path, int flags, const char *content, size_t size)
{
    int fd = open(path, flags | O_CLOEXEC, 0600);

    errno = fd < 0 ? errno : ENOSPC; /* for a short write */

    bool is_written =
        fd >= 0 && (size == 0 || write(fd, content, size) == (ssize_t)size) && fsync(fd) == 0;

    if (fd >= 0)
        close(fd);
    return is_written;
}

static enum file_outcome write_file(const char *path, const struct file_request *request,
                                    struct error *err)
{
    char *copy = text_copy(path), *parent = dirname(copy), *temporary = text_format("%s.new", path);
    enum file_outcome outcome = OUTCOME_DONE;

    if (file_make_directory(parent, err) < 0) {
        outcome = OUTCOME_UNAVAILABLE;
    } else if (!write_and_sync(temporary, O_WRONLY | O_CREAT | O_TRUNC, request->content,
                               request->size) ||
               rename(temporary, path) < 0 || !write_and_sync(parent, O_DIRECTORY, NULL, 0)) {
        outcome = failure(path, err);
        unlink(temporary);
    }
    free(copy);
    free(temporary);
    return outcome;
}

static enum file_outcome list(const char *path, FILE *output, struct error *err)
{
    char *names = file_list(path, err);

    if (!names)
        return file_status(path).type == FILE_ABSENT ? OUTCOME_ABSENT : OUTCOME_UNAVAILABLE;
    fputs(names, output);
    free(names);
    return OUTCOME_DONE;
}

/* An agent runs the containers of root, and of users who have no account, as nobody. */
static enum file_outcome make_own(const char *path, const char *user, struct error *err)
{
    struct passwd entry, *found;
    char buffer[BUFFER_SIZE];

    if (file_make_directory(path, err) < 0)
        return OUTCOME_UNAVAILABLE;
    getpwnam_r(user, &entry, buffer, sizeof buffer, &found);
    if (!found || found->pw_uid == 0)
        entry = (struct passwd){.pw_uid = NOBODY, .pw_gid = NOBODY};
    if (chmod(path, 0700) < 0 || (geteuid() == 0 && lchown(path, entry.pw_uid, entry.pw_gid) < 0))
        return failure(path, err);
    return OUTCOME_DONE;
}

static enum file_outcome remove_all(const char *path, struct error *err)
{
    directory_remove(path);
    if (file_status(path).type == FILE_ABSENT)
        return OUTCOME_DONE;
    error_set(err, "%s: it cannot be removed", path);
    return OUTCOME_UNAVAILABLE;
}

enum file_outcome directory_perform(const struct file_request *request, FILE *output,
                                    struct error *err)
{
    char *path = text_format("%s%s", request->directory, request->path);
    enum file_outcome outcome = OUTCOME_REFUSED;

    switch (request->operation) {
    case OPERATION_READ:
        outcome = read_file(path, output, err);
        break;
    case OPERATION_WRITE:
        outcome = write_file(path, request, err);
        break;
    case OPERATION_LIST:
        outcome = list(path, output, err);
        break;
    case OPERATION_MAKE_OWN:
        outcome = make_own(path, request->user, err);
        break;
    case OPERATION_REMOVE:
        outcome = remove_all(path, err);
        break;
    default:
        error_set(err, "only HDFS can do that");
    }
    free(path);
    return outcome;
}
