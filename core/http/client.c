#include "http/client.h"

#include <curl/curl.h>
#include <stdlib.h>

#include "base/memory.h"
#include "http/exchange.h"

enum {
    CONNECT_SECONDS = 10,
    SILENT_SECONDS = 120
};

struct http_client {
    CURL *curl;
    struct curl_slist *headers;
};

struct http_client *http_client_create(const struct http_options *options)
{
    struct http_client *client = NEW(struct http_client);

    client->curl = curl_easy_init();
    client->headers = curl_slist_append(NULL, "Content-Type: application/json");
    curl_easy_setopt(client->curl, CURLOPT_UNIX_SOCKET_PATH, options->unix_socket);
    http_secure(client->curl, options->authorities, options->negotiates);
    if (options->token) {
        curl_easy_setopt(client->curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(client->curl, CURLOPT_XOAUTH2_BEARER, options->token);
        curl_easy_setopt(client->curl, CURLOPT_PROTOCOLS_STR, "https");
    }
    curl_easy_setopt(client->curl, CURLOPT_HTTPHEADER, client->headers);
    /* Through a proxy, the kernel would name the proxy's user as the caller. */
    curl_easy_setopt(client->curl, CURLOPT_PROXY, "");
    if (!options->unix_socket)
        curl_easy_setopt(client->curl, CURLOPT_IPRESOLVE, (long)CURL_IPRESOLVE_V4);
    curl_easy_setopt(client->curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(client->curl, CURLOPT_LOW_SPEED_TIME, (long)SILENT_SECONDS);
    curl_easy_setopt(client->curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(client->curl, CURLOPT_MAXAGE_CONN, (long)INT_MAX);
    return client;
}

void http_client_destroy(struct http_client *client)
{
    curl_easy_cleanup(client->curl);
    curl_slist_free_all(client->headers);
    free(client);
}

int http_fetch(struct http_client *client, const char *url, const char *json,
               struct http_reply *reply, struct error *err)
{
    FILE *body = open_memstream(&reply->body, &reply->size);
    long status = 0, sent = 0;

    curl_easy_setopt(client->curl, CURLOPT_URL, url);
    curl_easy_setopt(client->curl, CURLOPT_WRITEDATA, body);
    if (json)
        curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, json);
    else
        curl_easy_setopt(client->curl, CURLOPT_HTTPGET, 1L);

    CURLcode result = curl_easy_perform(client->curl);

    fclose(body);
    curl_easy_getinfo(client->curl, CURLINFO_REQUEST_SIZE, &sent);
    reply->sent = sent > 0;
    if (result != CURLE_OK) {
        free(reply->body);
        return error_set(err, "%s", curl_easy_strerror(result));
    }
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    reply->status = (int)status;
    return 0;
}
