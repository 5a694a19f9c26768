#include "supervisor/fetch/fetch.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "rpc/message.h"
#include "supervisor/fetch/cache.h"
#include "supervisor/fetch/source.h"
#include "supervisor/fetch/unpack.h"

struct fetch_job {
    const Wire__Orders *orders;
    const struct account *account;
    int work;
    bool has_added;
};

/* Only of a file in HDFS is it checked that this is true. */
static bool is_public(const Wire__LocalResource *resource)
{
    return resource->visibility == WIRE__LOCAL_RESOURCE__VISIBILITY__PUBLIC &&
           !resource->has_content && !source_is_on_node(resource);
}

/* Users share only what is public. Nothing is synced, so the key also has the machine's boot: an
 * entry from before a power cut is never trusted. */
static void make_key(const struct source *source, char key[SOURCE_DIGEST_SIZE])
{
    const Wire__LocalResource *resource = source->resource;
    char boot[64], *name = source_name(resource), *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);

    file_read_text("/proc/sys/kernel/random", "boot_id", boot, sizeof boot);
    fprintf(stream, "%s%s\n%d %d %d %s%c", boot, is_public(resource) ? "/" : source->orders->user,
            resource->type, source_is_archive(source), resource->has_content,
            resource->pattern ? resource->pattern : "", '\0');
    if (source_is_on_node(resource))
        fprintf(stream, "node %s", source->version);
    else if (!resource->has_content)
        fprintf(stream, "url %" PRId64 " %" PRId64 " %s", resource->size, resource->timestamp,
                name);
    else if (resource->content.len > 0)
        fwrite(resource->content.data, 1, resource->content.len, stream);
    fclose(stream);
    source_digest(text, size, key);
    free(text);
    free(name);
}

static int fill_entry(struct fetch_job *job, const char *key, struct source source,
                      struct error *err)
{
    char *path = text_format("%s/" CACHE_PART, key);
    int part = -1, result;

    job->has_added = true;
    directory_remove(path);
    if (mkdir(path, 0700) < 0 || (part = open(path, O_DIRECTORY | O_CLOEXEC)) < 0 ||
        !account_give(job->account, part, ""))
        result = error_set(err, "%s", strerror(errno));
    else
        result = account_run(job->account, part, source_fetch, &source, sizeof source, err);
    if (part >= 0)
        close(part);
    free(path);
    return result < 0 ? -1 : cache_seal(key, err);
}

/* Returns the directory for a name's last part, which it points to; or -1. An earlier archive may
 * have left a link on the way. */
static int open_parent(const struct fetch_job *job, char **name)
{
    int parent = dup(job->work);

    while (parent >= 0 && strchr(*name, '/')) {
        const char *folder = strsep(name, "/");
        int above = parent;

        if (mkdirat(above, folder, 0755) == 0)
            account_give(job->account, above, folder);
        parent = openat(above, folder, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        close(above);
    }
    return parent;
}

static bool link_file(const FTSENT *file, int parent, const char *name,
                      const struct account *account)
{
    if (file->fts_info == FTS_D)
        return mkdirat(parent, name, 0755) == 0 && account_give(account, parent, name);
    return file->fts_info == FTS_DP || linkat(AT_FDCWD, file->fts_path, parent, name, 0) == 0;
}

/* A name that another resource has is left to that, and nothing is written through it. */
static bool is_taken(FTS *tree, FTSENT *file)
{
    return errno == EEXIST && fts_set(tree, file, FTS_SKIP) == 0;
}

/* The container gets directories of its own, and links to the cache's files. A name whose last part
 * is a star, as MapReduce gives its -libjars, puts a directory's contents at the top. */
static int link_entry(const struct fetch_job *job, const char *key, char *name, struct error *err)
{
    char *content = text_format("%s/" CACHE_READY "/" SOURCE_CONTENT, key);
    FTS *tree = fts_open((char *[]){content, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    bool is_wildcard = strcmp(basename(name), "*") == 0;
    int parent = is_wildcard ? dup(job->work) : open_parent(job, &name);
    bool works = tree && parent >= 0;
    FTSENT *file;

    while (works && (file = fts_read(tree))) {
        char *path =
            text_format("%s%s", is_wildcard ? "." : name, file->fts_path + strlen(content));

        if (!is_wildcard || file->fts_level > 0)
            works = link_file(file, parent, path, job->account) ||
                    (is_wildcard && is_taken(tree, file));
        free(path);
    }

    int result = works ? 0 : error_set(err, "it cannot be put in place: %s", strerror(errno));

    if (tree)
        fts_close(tree);
    if (parent >= 0)
        close(parent);
    free(content);
    return result;
}

static const char *cache_for(const Wire__LocalResource *resource, const Wire__Fetching *fetching)
{
    bool is_apps = resource->visibility == WIRE__LOCAL_RESOURCE__VISIBILITY__APPLICATION;

    return is_apps && fetching->app_cache ? fetching->app_cache : fetching->cache;
}

static int provide(struct fetch_job *job, const Wire__NamedResource *named, struct error *err)
{
    struct source source = {.resource = named->resource, .orders = job->orders};
    struct source examined = source;
    char key[SOURCE_DIGEST_SIZE];

    if (path_escapes(named->name))
        return error_set(err, "its name, %s, would escape from the container's directory",
                         named->name);
    if (cache_enter(cache_for(named->resource, job->orders->fetching), err) < 0)
        return -1;
    if (source_is_on_node(named->resource) &&
        account_run(job->account, job->work, source_examine, &examined, sizeof examined, err) < 0)
        return -1;
    memcpy(source.version, examined.version, sizeof source.version - 1);
    make_key(&source, key);

    int entry = cache_lock(key, err);

    if (entry < 0)
        return -1;

    int result =
        faccessat(entry, CACHE_READY, F_OK, 0) == 0 ? 0 : fill_entry(job, key, source, err);

    if (result == 0)
        result = link_entry(job, key, named->name, err);
    close(entry);
    return result;
}

static int provide_packed(struct fetch_job *job, ProtobufCBinaryData packed, struct error *err)
{
    Wire__NamedResource *named =
        message_unpack(&wire__named_resource__descriptor, packed.data, packed.len);
    struct error cause;

    if (!named)
        return error_set(err, "one of its local resources is malformed");

    char *name = source_name(named->resource);
    int result = provide(job, named, &cause);

    if (result < 0)
        error_set(err, "cannot fetch %s: %.1000s", name, cause.text);
    free(name);
    message_free(named);
    return result;
}

int fetch_resources(const Wire__Orders *orders, const struct account *account, int work,
                    struct error *err)
{
    const Wire__Fetching *fetching = orders->fetching;
    struct fetch_job job = {.orders = orders, .account = account, .work = work};
    struct error ignored;
    int result = 0;

    for (size_t i = 0; result == 0 && i < fetching->n_resources; i++)
        result = provide_packed(&job, fetching->resources[i], err);
    if (job.has_added && cache_enter(fetching->cache, &ignored) == 0)
        cache_trim(fetching->cache_mb);
    return result;
}
