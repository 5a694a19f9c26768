#include "supervisor/fetch/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"

#define SIZE_FILE "size"

enum {
    STAT_BLOCK = 512
};

/* Its parent may be open to all, as a tmpfs is. */
int cache_enter(const char *path, struct error *err)
{
    struct stat status;

    mkdir(path, 0700);

    int directory = open(path, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    if (directory < 0 || fstat(directory, &status) < 0 || fchdir(directory) < 0)
        return error_set(err, "%s: %s", path, strerror(errno));
    close(directory);
    if (status.st_uid != geteuid() || (status.st_mode & 077))
        return error_set(err, "%s must be the agent's, and closed to others", path);
    return 0;
}

int cache_lock(const char *key, struct error *err)
{
    for (;;) {
        struct stat status;

        if (mkdir(key, 0700) < 0 && errno != EEXIST)
            return error_set(err, "%s", strerror(errno));

        int entry = open(key, O_DIRECTORY | O_CLOEXEC);

        if (entry < 0 && errno == ENOENT)
            continue;
        if (entry < 0 || flock(entry, LOCK_EX) < 0 || fstat(entry, &status) < 0)
            return error_set(err, "%s", strerror(errno));
        if (status.st_nlink > 0) {
            futimens(entry, NULL);
            return entry;
        }
        close(entry); /* it was trimmed meanwhile */
    }
}

static bool seal_file(const FTSENT *file)
{
    if (file->fts_info == FTS_SL || file->fts_info == FTS_SLNONE)
        return lchown(file->fts_path, geteuid(), getegid()) == 0;
    return (file->fts_info == FTS_F || file->fts_info == FTS_D) &&
           chmod(file->fts_path, file->fts_info == FTS_D ? 0755 : 0555) == 0 &&
           chown(file->fts_path, geteuid(), getegid()) == 0;
}

/* Returns its size, or -1. */
static int64_t seal_tree(char *path)
{
    FTS *tree = fts_open((char *[]){path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    const FTSENT *file;
    int64_t bytes = tree ? 0 : -1;

    while (bytes >= 0 && (file = fts_read(tree))) {
        if (file->fts_info != FTS_DP)
            bytes = seal_file(file) ? bytes + file->fts_statp->st_blocks * STAT_BLOCK : -1;
    }
    if (tree)
        fts_close(tree);
    return bytes;
}

int cache_seal(const char *key, struct error *err)
{
    char *part = text_format("%s/" CACHE_PART, key), *ready = text_format("%s/" CACHE_READY, key);
    char *size_path = text_format("%s/" SIZE_FILE, key);
    int64_t bytes = seal_tree(part);
    int size = bytes < 0 ? -1 : open(size_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool is_sealed =
        size >= 0 && dprintf(size, "%" PRId64 "\n", bytes) > 0 && rename(part, ready) == 0;
    int result = is_sealed ? 0 : error_set(err, "%s", strerror(errno));

    if (size >= 0)
        close(size);
    free(part);
    free(ready);
    free(size_path);
    return result;
}

struct entry {
    const char *key;
    int64_t used_ms, bytes; /* -1 bytes if it was never finished */
};

static int by_latest_use(const void *a, const void *b)
{
    int64_t first = ((const struct entry *)a)->used_ms, second = ((const struct entry *)b)->used_ms;

    return (first < second) - (first > second);
}

/* CACHE_READY is renamed first, so that a removal that is cut short leaves nothing that looks
 * whole. */
static void remove_unless_locked(const char *key)
{
    int entry = open(key, O_DIRECTORY | O_CLOEXEC);
    struct stat status;

    if (entry < 0)
        return;
    if (flock(entry, LOCK_EX | LOCK_NB) == 0 && fstat(entry, &status) == 0 && status.st_nlink > 0) {
        renameat(entry, CACHE_READY, entry, CACHE_PART);
        directory_remove(key);
    }
    close(entry);
}

void cache_trim(int64_t most_mb)
{
    glob_t keys = {0};
    int64_t kept = 0;

    glob("*", GLOB_NOSORT, NULL, &keys);

    struct entry *entries = NEW_ARRAY(struct entry, keys.gl_pathc);

    for (size_t i = 0; i < keys.gl_pathc; i++) {
        const char *key = keys.gl_pathv[i];

        entries[i] =
            (struct entry){key, file_status(key).modified_ms, file_read_number(key, SIZE_FILE, "")};
    }
    qsort(entries, keys.gl_pathc, sizeof *entries, by_latest_use);
    for (size_t i = 0; i < keys.gl_pathc; i++) {
        if (entries[i].bytes >= 0 && kept + entries[i].bytes <= most_mb << 20)
            kept += entries[i].bytes;
        else
            remove_unless_locked(entries[i].key);
    }
    free(entries);
    globfree(&keys);
}
