#include "supervisor/fetch/webhdfs.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "rpc/writable.h"
#include "store/file_backends.h"

struct status {
    json_int_t modified;
    long mode;
};

/* An hdfs URL's port is for RPC, so only its host is of use; and not even that if it is the name of
 * a pair of NameNodes. Returns NULL if it is malformed; the caller frees it. */
static char *namenodes_of(const Wire__Url *url, const char *configured)
{
    bool is_web = strcmp(url->scheme, "webhdfs") == 0;

    if (!url->host || !url->host[0] || (!is_web && strchr(configured, ',')))
        return text_copy(configured);

    CURLU *address = curl_url();
    char *first = memory_copy(configured, strcspn(configured, ","));
    char *port = text_format("%d", url->port), *text = NULL;
    bool is_set = !curl_url_set(address, CURLUPART_URL, first, 0) &&
                  !curl_url_set(address, CURLUPART_HOST, url->host, 0) &&
                  (!is_web || url->port <= 0 || !curl_url_set(address, CURLUPART_PORT, port, 0)) &&
                  !curl_url_get(address, CURLUPART_URL, &text, 0);
    char *namenode = is_set ? memory_copy(text, strlen(text) - strlen("/")) : NULL;

    curl_free(text);
    curl_url_cleanup(address);
    free(first);
    free(port);
    return namenode;
}

/* Of the container's tokens for HDFS, the one whose service has the URL's host, or else the first:
 * a service is often an address where the URL has a name. The caller frees it. */
static char *token_for(const Wire__Url *url, const Wire__Orders *orders)
{
    struct writable file = {(const char *)orders->credentials.data, orders->credentials.len};
    struct writable_token token;
    struct writable chosen = {0};
    int64_t count = 0;

    if (!credentials_take_count(&file, &count))
        return NULL;
    while (count-- > 0 && credentials_take_token(&file, &token)) {
        bool has_host = url->host && memmem(token.service.bytes, token.service.size, url->host,
                                            strlen(url->host));

        if (writable_equals(token.kind, "HDFS_DELEGATION_TOKEN") && (has_host || !chosen.bytes))
            chosen = token.whole;
    }
    return chosen.bytes ? writable_for_url(chosen) : NULL;
}

static int describe(struct file_request request, const char *path, struct status *status,
                    struct error *err)
{
    request.operation = OPERATION_DESCRIBE;
    request.path = path;

    char *text = hdfs_ask(&request, err);
    json_t *reply = text ? json_loads(text, 0, NULL) : NULL;
    const char *mode;
    int result = json_unpack(reply, "{s:{s:I s:s}}", "FileStatus", "modificationTime",
                             &status->modified, "permission", &mode);

    if (result == 0)
        status->mode = strtol(mode, NULL, 8);
    else if (text)
        error_set(err, "it is not WebHDFS that answers");
    json_decref(reply);
    free(text);
    return result;
}

/* Every user will get this copy, so every user must be able to get the original. */
static int check_public(const struct file_request *request, struct status status, struct error *err)
{
    char *path = text_copy(request->path), *slash;
    bool is_public = status.mode & S_IROTH;
    int result = 0;

    while (result == 0 && is_public && (slash = strrchr(path, '/'))) {
        *slash = '\0';
        result = describe(*request, *path ? path : "/", &status, err);
        is_public = status.mode & S_IXOTH;
    }
    free(path);
    return result < 0 || is_public
               ? result
               : error_set(err, "it is said to be public, but is not open to all");
}

static int download(const struct file_request *request, const Wire__LocalResource *resource,
                    FILE *into, struct error *err)
{
    struct error why;
    struct status status;
    enum file_outcome outcome = hdfs_perform(request, into, &why);

    if (outcome == OUTCOME_ABSENT)
        return error_set(err, "HDFS has no such file, or it is a directory");
    if (outcome == OUTCOME_REFUSED && ftello(into) == 0)
        return error_set(err, "HDFS does not let %s read it: %.1000s", request->user, why.text);
    if (outcome != OUTCOME_DONE)
        return error_set(err, "%.1000s", why.text);
    if (resource->size >= 0 && ftello(into) != resource->size)
        return error_set(err,
                         "it has changed since it was submitted: it has %jd bytes, not %" PRId64,
                         (intmax_t)ftello(into), resource->size);
    if (describe(*request, request->path, &status, err) < 0)
        return -1;
    if (resource->timestamp > 0 && status.modified != resource->timestamp)
        return error_set(err, "it has changed since it was submitted");
    return resource->visibility == WIRE__LOCAL_RESOURCE__VISIBILITY__PUBLIC
               ? check_public(request, status, err)
               : 0;
}

int webhdfs_download(const Wire__LocalResource *resource, const Wire__Orders *orders, FILE *into,
                     struct error *err)
{
    const Wire__Url *url = resource->url;

    if (strcmp(url->scheme, "hdfs") != 0 && strcmp(url->scheme, "webhdfs") != 0)
        return error_set(err, "the agent reads only file, hdfs and webhdfs URLs");

    char *namenodes = namenodes_of(url, orders->fetching->namenode),
         *token = token_for(url, orders);
    struct file_request request = {
        .operation = OPERATION_DOWNLOAD,
        .namenodes = namenodes,
        .user = orders->user,
        .path = url->path,
        .token = token,
        .authorities = orders->fetching->authorities,
    };
    int result = namenodes && url->path[0] == '/' ? download(&request, resource, into, err)
                                                  : error_set(err, "the URL is malformed");

    free(namenodes);
    free(token);
    return result;
}
