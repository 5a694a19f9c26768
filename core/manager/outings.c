/* Errands to other servers, for the sake of services and the proxy: HDFS, ZooKeeper, and the
 * containers' own ports. Any of them may hang, so each has a thread to itself. */
#include "http/exchange.h"
#include "manager/internal.h"
#include "net/worker.h"
#include "store/file_backends.h"

enum {
    PROBE_MS = 5000,
    PAGE_BYTES = 65536,
    PROXY_MS = 60000,
    PROXY_BYTES = 16 << 20,
    MOST_TEXTS = 6
};

struct outing {
    struct manager *manager;
    int64_t ticket;
    union {
        struct file_request files;
        struct znode_request znodes;
        struct http_exchange exchange;
    };
    char *texts[MOST_TEXTS]; /* the copies that those point to */
    int text_count;

    enum answer answer;
    char *output;
    size_t size;
    struct error complaint;
};

static struct outing *prepare(struct manager *manager, int64_t ticket)
{
    struct outing *outing = NEW(struct outing);

    outing->manager = manager;
    outing->ticket = ticket;
    outing->answer = ANSWER_FAILED;
    error_set(&outing->complaint, "the manager cannot start another thread");
    return outing;
}

static const char *keep_bytes(struct outing *outing, const char *bytes, size_t size)
{
    outing->texts[outing->text_count] = memory_copy(bytes, size);
    return outing->texts[outing->text_count++];
}

static const char *keep(struct outing *outing, const char *text)
{
    return text ? keep_bytes(outing, text, strlen(text)) : NULL;
}

static void stop_deferring(void *context)
{
    struct outing *outing = context;
    struct event event = {.kind = EVENT_ANSWER, .code = outing->answer, .number = outing->ticket};

    if (outing->answer == ANSWER_GIVEN)
        manager_post(outing->manager, event, outing->output, outing->size);
    else
        manager_post(outing->manager, event, outing->complaint.text,
                     strlen(outing->complaint.text));
    for (int i = 0; i < outing->text_count; i++)
        free(outing->texts[i]);
    free(outing->output);
    free(outing);
}

static void set_out(struct outing *outing, worker_step *job)
{
    if (!worker_run_once(job, stop_deferring, outing))
        stop_deferring(outing);
}

static void use_files(void *context)
{
    static const enum answer ANSWERS[] = {[OUTCOME_DONE] = ANSWER_GIVEN,
                                          [OUTCOME_ABSENT] = ANSWER_NONE,
                                          [OUTCOME_REFUSED] = ANSWER_REFUSED,
                                          [OUTCOME_UNAVAILABLE] = ANSWER_FAILED};
    struct outing *outing = context;
    FILE *output = open_memstream(&outing->output, &outing->size);

    if (!outing->files.namenodes)
        outing->answer = ANSWERS[directory_perform(&outing->files, output, &outing->complaint)];
    else if (!outing->files.negotiates ||
             kerberos_log_in(&outing->manager->settings.kerberos, &outing->complaint) == 0)
        outing->answer = ANSWERS[hdfs_perform(&outing->files, output, &outing->complaint)];
    fclose(output);
}

void manager_use_files(struct manager *manager, const struct file_request *request, int64_t ticket)
{
    struct outing *outing = prepare(manager, ticket);

    outing->files = *request;
    outing->files.namenodes = keep(outing, request->namenodes);
    outing->files.directory = keep(outing, request->directory);
    outing->files.user = keep(outing, request->user);
    outing->files.authorities = keep(outing, request->authorities);
    outing->files.path = keep(outing, request->path);
    outing->files.content = keep_bytes(outing, request->content, request->size);
    set_out(outing, use_files);
}

static void use_zookeeper(void *context)
{
    struct outing *outing = context;

    if (znodes_perform(&outing->znodes, &outing->complaint) == 0)
        outing->answer = ANSWER_GIVEN;
}

void manager_use_zookeeper(struct manager *manager, const struct znode_request *request,
                           int64_t ticket)
{
    struct outing *outing = prepare(manager, ticket);

    outing->znodes = *request;
    outing->znodes.quorum = keep(outing, request->quorum);
    outing->znodes.path = keep(outing, request->path);
    outing->znodes.login = keep(outing, request->login);
    outing->znodes.holding = keep(outing, request->holding);
    set_out(outing, use_zookeeper);
}

static void probe(void *context)
{
    struct outing *outing = context;
    struct http_exchange *exchange = &outing->exchange;

    if (http_exchange(exchange, &outing->complaint) == 0 || exchange->is_cut) {
        outing->answer = exchange->status < 400 ? ANSWER_GIVEN : ANSWER_REFUSED;
        outing->output = memory_copy(exchange->reply, exchange->reply_size);
        outing->size = exchange->reply_size;
        error_set(&outing->complaint, "the status is %d", exchange->status);
    }
    http_exchange_clear(exchange);
}

void manager_probe(struct manager *manager, const char *url, bool gets, int64_t ticket)
{
    struct outing *outing = prepare(manager, ticket);

    outing->exchange = (struct http_exchange){.method = gets ? "GET" : NULL,
                                              .url = keep(outing, url),
                                              .timeout_ms = PROBE_MS,
                                              .most_bytes = PAGE_BYTES};
    set_out(outing, probe);
}

static void fetch_page(void *context)
{
    struct outing *outing = context;
    struct http_exchange *exchange = &outing->exchange;

    if (http_exchange(exchange, &outing->complaint) == 0) {
        FILE *output = open_memstream(&outing->output, &outing->size);

        fprintf(output, "%d\n%s\n%s\n", exchange->status, exchange->type ? exchange->type : "",
                exchange->location ? exchange->location : "");
        fwrite(exchange->reply, 1, exchange->reply_size, output);
        fclose(output);
        outing->answer = ANSWER_GIVEN;
    }
    http_exchange_clear(exchange);
}

void manager_fetch_page(struct manager *manager, const char *url, const char *cookie,
                        int64_t ticket)
{
    struct outing *outing = prepare(manager, ticket);

    outing->exchange = (struct http_exchange){.method = "GET",
                                              .url = keep(outing, url),
                                              .cookie = keep(outing, cookie),
                                              .timeout_ms = PROXY_MS,
                                              .most_bytes = PROXY_BYTES};
    set_out(outing, fetch_page);
}
