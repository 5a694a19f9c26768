#include "supervisor/fetch/webhdfs.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    CONNECT_SECONDS = 10,
    SILENT_SECONDS = 120,
    MOST_REDIRECTS = 3, /* the NameNode sends the caller on to a DataNode */
    FORBIDDEN = 403,
    NOT_FOUND = 404,
};

/* An hdfs URL's port is for RPC, so only its host is of use; and not even that if it is the name of
 * a pair of NameNodes. */
static bool set_server(CURLU *address, const Wire__Url *url, const char *namenode, bool is_of_pair)
{
    char *base = text_format("http://%s", namenode), *port = text_format("%d", url->port);
    bool is_web = strcmp(url->scheme, "webhdfs") == 0;
    bool is_set = curl_url_set(address, CURLUPART_URL, base, 0) == CURLUE_OK;

    if (is_set && url->host && url->host[0] && (is_web || !is_of_pair))
        is_set = curl_url_set(address, CURLUPART_HOST, url->host, 0) == CURLUE_OK;
    if (is_set && is_web && url->port > 0)
        is_set = curl_url_set(address, CURLUPART_PORT, port, 0) == CURLUE_OK;
    free(base);
    free(port);
    return is_set;
}

/* Returns NULL if the URL is malformed. */
static CURLU *address_of(const Wire__Url *url, const Wire__Orders *orders, const char *namenode)
{
    bool is_of_pair = strchr(orders->fetching->namenode, ',') != NULL;
    CURLU *address = curl_url();
    char *path = text_format("/webhdfs/v1%s", url->path);
    char *user = text_format("user.name=%s", orders->user);
    bool is_set = url->path[0] == '/' && set_server(address, url, namenode, is_of_pair) &&
                  curl_url_set(address, CURLUPART_PATH, path, CURLU_URLENCODE) == CURLUE_OK &&
                  curl_url_set(address, CURLUPART_QUERY, "op=OPEN", 0) == CURLUE_OK &&
                  curl_url_set(address, CURLUPART_QUERY, user,
                               CURLU_APPENDQUERY | CURLU_URLENCODE) == CURLUE_OK;

    free(path);
    free(user);
    if (!is_set)
        curl_url_cleanup(address);
    return is_set ? address : NULL;
}

static int perform(CURL *curl, const char *user, struct error *err)
{
    char detail[CURL_ERROR_SIZE] = "";
    long status = 0;

    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);

    CURLcode result = curl_easy_perform(curl);

    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    if (status == NOT_FOUND)
        return error_set(err, "HDFS has no such file");
    if (status == FORBIDDEN)
        return error_set(err, "HDFS does not let %s read it", user);
    return result == CURLE_OK
               ? 0
               : error_set(err, "%s", detail[0] ? detail : curl_easy_strerror(result));
}

static int download_from(const char *namenode, const Wire__LocalResource *resource,
                         const Wire__Orders *orders, FILE *into, struct error *err)
{
    CURLU *address = address_of(resource->url, orders, namenode);

    if (!address)
        return error_set(err, "the URL is malformed");

    CURL *curl = curl_easy_init();

    curl_easy_setopt(curl, CURLOPT_CURLU, address);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, into);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)MOST_REDIRECTS);
    curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)SILENT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);

    int result = perform(curl, orders->user, err);

    curl_easy_cleanup(curl);
    curl_url_cleanup(address);
    return result;
}

int webhdfs_download(const Wire__LocalResource *resource, const Wire__Orders *orders, FILE *into,
                     struct error *err)
{
    const char *scheme = resource->url->scheme;

    if (strcmp(scheme, "hdfs") != 0 && strcmp(scheme, "webhdfs") != 0)
        return error_set(err, "the agent reads only file, hdfs and webhdfs URLs");

    char *list = text_copy(orders->fetching->namenode), *rest = NULL;
    int result = -1;

    for (char *namenode = strtok_r(list, ",", &rest); namenode && result < 0 && ftello(into) == 0;
         namenode = strtok_r(NULL, ",", &rest))
        result = download_from(namenode, resource, orders, into, err);
    free(list);
    if (result == 0 && resource->size >= 0 && ftello(into) != resource->size)
        return error_set(err,
                         "it has changed since it was submitted: it has %jd bytes, not %" PRId64,
                         (intmax_t)ftello(into), resource->size);
    return result;
}
