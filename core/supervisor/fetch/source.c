#include "supervisor/fetch/source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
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

/* Returns -1 with err set. */
static int open_on_node(struct source *source, struct error *err)
{
    int fd = open(source->resource->url->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return error_set(err, "%s", strerror(errno));
    if (!S_ISREG(status.st_mode))
        return error_set(err, "it is not a regular file");
    snprintf(source->version, sizeof source->version, "%ju %ju %jd %jd.%ld",
             (uintmax_t)status.st_dev, (uintmax_t)status.st_ino, (intmax_t)status.st_size,
             (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    return fd;
}

int source_examine(void *source, struct error *err)
{
    return open_on_node(source, err) < 0 ? -1 : 0;
}

static int copy_from_node(const struct source *source, FILE *into, struct error *err)
{
    struct source now = *source;
    int fd = open_on_node(&now, err);
    ssize_t copied;

    if (fd < 0)
        return -1;
    do
        copied = sendfile(fileno(into), fd, NULL, COPY_SIZE);
    while (copied > 0);
    if (copied < 0)
        return error_set(err, "%s", strerror(errno));
    if (open_on_node(&now, err) < 0 || strcmp(now.version, source->version) != 0)
        return error_set(err, "it changed while it was being read");
    return 0;
}

static int download(const struct source *source, FILE *into, struct error *err)
{
    const Wire__LocalResource *resource = source->resource;

    if (source_is_on_node(resource))
        return copy_from_node(source, into, err);
    if (!resource->has_content)
        return webhdfs_download(resource, source->orders, into, err);
    if (resource->content.len > 0)
        fwrite(resource->content.data, 1, resource->content.len, into);
    return 0;
}

/* A jar of the type PATTERN, as a MapReduce job's is, stays whole beside the parts that match. */
static int unpack(const Wire__LocalResource *resource, FILE *file, int64_t most_mb,
                  struct error *err)
{
    const char *name = basename(resource->url->path), *ending = strrchr(name, '.');
    bool is_kept = resource->type == WIRE__LOCAL_RESOURCE__TYPE__PATTERN && ending &&
                   strcasecmp(ending, ".jar") == 0;

    if (!is_kept)
        unlink(DOWNLOAD);
    rewind(file);
    if (unpack_archive(fileno(file), SOURCE_CONTENT, is_kept ? resource->pattern : NULL, most_mb,
                       err) < 0)
        return -1;
    if (is_kept && rename("../" DOWNLOAD, name) < 0)
        return error_set(err, "%s", strerror(errno));
    return 0;
}

int source_fetch(void *context, struct error *err)
{
    const struct source *source = context;
    bool is_archive = source->resource->type != WIRE__LOCAL_RESOURCE__TYPE__FILE;
    int64_t most_mb = source->orders->fetching->most_mb;
    rlim_t most_bytes = (rlim_t)most_mb << 20;
    FILE *file = fopen(is_archive ? DOWNLOAD : SOURCE_CONTENT, "w+e");

    if (!file)
        return error_set(err, "%s", strerror(errno));
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){most_bytes, most_bytes});

    int result = download(source, file, err);

    if (result == 0 && (fflush(file) != 0 || ferror(file)))
        result = error_set(err, "%s", strerror(errno));
    if (result < 0 && lseek(fileno(file), 0, SEEK_END) >= (off_t)most_bytes)
        error_set(err, "it has more than heddle.agent.fetch-limit-mb, %" PRId64 " MB", most_mb);
    if (result == 0 && is_archive)
        result = unpack(source->resource, file, most_mb, err);
    fclose(file);
    return result;
}
