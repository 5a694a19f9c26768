#include "supervisor/fetch/source.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "supervisor/fetch/allowance.h"
#include "supervisor/fetch/unpack.h"
#include "supervisor/fetch/webhdfs.h"

#define DOWNLOAD "download"

enum {
    COPY_SIZE = 1 << 24
};

bool source_is_on_node(const Wire__LocalResource *resource)
{
    const char *scheme = resource->url->scheme;

    return !resource->has_content && (scheme[0] == '\0' || strcmp(scheme, "file") == 0);
}

char *source_name(const Wire__LocalResource *resource)
{
    const Wire__Url *url = resource->url;

    if (resource->has_content || source_is_on_node(resource))
        return text_copy(url->path);
    if (url->port > 0)
        return text_format("%s://%s:%d%s", url->scheme, url->host ? url->host : "", url->port,
                           url->path);
    return text_format("%s://%s%s", url->scheme, url->host ? url->host : "", url->path);
}

static int copy_file(const char *from, const char *to, struct error *err)
{
    int original = open(from, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    int copy = original < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    ssize_t copied = copy < 0 ? -1 : 1;

    while (copied > 0)
        copied = sendfile(copy, original, NULL, COPY_SIZE);

    int result = copied < 0 ? error_set(err, "%s", strerror(errno)) : 0;

    close(original);
    close(copy);
    return result;
}

static int check_entry(const FTSENT *entry, struct allowance *allowance, struct error *err)
{
    if (entry->fts_errno != 0 || (entry->fts_info == FTS_F && access(entry->fts_path, R_OK) < 0))
        return error_set(err, "%s", strerror(entry->fts_errno ? entry->fts_errno : errno));
    if (entry->fts_info != FTS_F && entry->fts_info != FTS_D)
        return error_set(err, "%s is not a regular file or a directory", entry->fts_path);
    return allowance_take(allowance, entry->fts_info == FTS_F ? entry->fts_statp->st_size : 0, err);
}

static int copy_entry(const FTSENT *entry, size_t root_length, struct error *err)
{
    char *path = text_format(DOWNLOAD "%s%s", entry->fts_level > 0 ? "/" : "",
                             entry->fts_path + root_length);
    int result = 0;

    if (entry->fts_info == FTS_F)
        result = copy_file(entry->fts_path, path, err);
    else if (mkdir(path, 0755) < 0)
        result = error_set(err, "%s", strerror(errno));
    free(path);
    return result;
}

/* Sets the version of a file or a directory on the node, and may copy it. */
static int walk_on_node(struct source *source, bool copies, struct error *err)
{
    char *root = source->resource->url->path;
    FTS *tree = fts_open((char *[]){root, NULL}, FTS_LOGICAL, NULL);
    struct allowance allowance = {.most_mb = source->orders->fetching->most_mb};
    char *states = NULL;
    size_t size;
    FILE *stream = open_memstream(&states, &size);
    int result = tree ? 0 : error_set(err, "%s", strerror(errno));
    const FTSENT *entry;

    while (result == 0 && (entry = fts_read(tree))) {
        const struct stat *status = entry->fts_statp;

        if (entry->fts_info == FTS_DP || (result = check_entry(entry, &allowance, err)) < 0)
            continue;
        fprintf(stream, "%ju %ju %jd %jd.%ld\n", (uintmax_t)status->st_dev,
                (uintmax_t)status->st_ino, (intmax_t)status->st_size,
                (intmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
        result = copies ? copy_entry(entry, strlen(root), err) : 0;
    }
    fclose(stream);
    source_digest(states, size, source->version);
    free(states);
    if (tree)
        fts_close(tree);
    return result;
}

void source_digest(const char *text, size_t size, char digest[SOURCE_DIGEST_SIZE])
{
    struct secret bytes;

    secret_from_text(&bytes, text, size);
    for (size_t i = 0; i < SECRET_SIZE; i++)
        snprintf(digest + 2 * i, SOURCE_DIGEST_SIZE - 2 * i, "%02x", bytes.bytes[i]);
}

int source_examine(void *source, struct error *err)
{
    return walk_on_node(source, false, err);
}

static int copy_from_node(const struct source *source, struct error *err)
{
    struct source now = *source;

    if (walk_on_node(&now, true, err) < 0 || walk_on_node(&now, false, err) < 0)
        return -1;
    if (strcmp(now.version, source->version) != 0)
        return error_set(err, "it changed while it was being read");
    return 0;
}

static int download(const struct source *source, struct error *err)
{
    const Wire__LocalResource *resource = source->resource;

    if (source_is_on_node(resource))
        return copy_from_node(source, err);
    if (!resource->has_content)
        return webhdfs_download(resource, source->orders, DOWNLOAD, err);

    int fd = open(DOWNLOAD, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    ProtobufCBinaryData content = resource->content;

    if (fd < 0 || write(fd, content.data, content.len) != (ssize_t)content.len || close(fd) < 0)
        return error_set(err, "%s", strerror(errno));
    return 0;
}

static bool ends_with(const char *name, const char *ending)
{
    return strlen(name) >= strlen(ending) &&
           strcasecmp(name + strlen(name) - strlen(ending), ending) == 0;
}

/* Hadoop goes by the name, and only copies a file whose name is not an archive's. */
bool source_is_archive(const struct source *source)
{
    static const char *const ENDINGS[] = {".jar", ".zip", ".tar.gz", ".tgz", ".tar"};
    bool is_named_so = !source->orders->hadoop;

    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++)
        is_named_so |= ends_with(source->resource->url->path, ENDINGS[i]);
    return is_named_so && source->resource->type != WIRE__LOCAL_RESOURCE__TYPE__FILE;
}

/* A jar of the type PATTERN, as a MapReduce job's is, stays whole beside the parts that match. */
static int unpack(const Wire__LocalResource *resource, int64_t most_mb, struct error *err)
{
    const char *name = basename(resource->url->path);
    bool is_kept = resource->type == WIRE__LOCAL_RESOURCE__TYPE__PATTERN && ends_with(name, ".jar");
    int fd = open(DOWNLOAD, O_RDONLY | O_CLOEXEC);

    if (!is_kept)
        unlink(DOWNLOAD);
    if (unpack_archive(fd, SOURCE_CONTENT, is_kept ? resource->pattern : NULL, most_mb, err) < 0)
        return -1;
    if (is_kept && rename("../" DOWNLOAD, name) < 0)
        return error_set(err, "%s", strerror(errno));
    return 0;
}

int source_fetch(void *context, struct error *err)
{
    const struct source *source = context;
    int64_t most_mb = source->orders->fetching->most_mb;
    rlim_t most_bytes = (rlim_t)most_mb << 20;

    /* A file may grow while it is read. */
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){most_bytes, most_bytes});
    if (download(source, err) < 0)
        return -1;
    if (source_is_archive(source) && file_status(DOWNLOAD).type == FILE_REGULAR)
        return unpack(source->resource, most_mb, err);
    return rename(DOWNLOAD, SOURCE_CONTENT) < 0 ? error_set(err, "%s", strerror(errno)) : 0;
}
