/* The Lua half's calls to nodes. Proving a token costs more than most calls do, so a connection is
 * kept for a moment, in case there is another call for the same attempt. */
#include "base/clock.h"
#include "manager/internal.h"
#include "rpc/client.h"

enum {
    LIFETIME_MS = 2000 /* far shorter than a key's */
};

struct node_line {
    struct manager *manager;
    struct rpc_client *client;
    char *name; /* of its node and its attempt */
    int64_t expires;
    int64_t ticket;
    UT_hash_handle hh; /* several may have one name */
};

static void hang_up(struct node_line *line)
{
    rpc_client_destroy(line->client);
    free(line->name);
    free(line);
}

static struct node_line *take_idle(struct manager *manager, const char *name)
{
    struct node_line *line;

    HASH_FIND_STR(manager->idle_lines, name, line);
    if (line)
        HASH_DEL(manager->idle_lines, line);
    return line;
}

static bool is_usable(const struct node_line *line)
{
    return clock_now() < line->expires && rpc_client_is_open(line->client);
}

void node_calls_expire(struct manager *manager)
{
    struct node_line *line, *next;

    HASH_ITER (hh, manager->idle_lines, line, next) {
        if (!is_usable(line)) {
            HASH_DEL(manager->idle_lines, line);
            hang_up(line);
        }
    }
}

static void on_reply(void *context, const struct rpc_result *result)
{
    struct node_line *line = context;
    struct manager *manager = line->manager;
    struct event event = {.kind = EVENT_ANSWER, .code = ANSWER_GIVEN, .number = line->ticket};

    if (!result->failure) {
        manager_post(manager, event, result->reply.data, result->reply.len);
    } else {
        event.code = result->refused ? ANSWER_REFUSED : result->sent ? ANSWER_FAILED : ANSWER_NONE;
        manager_post(manager, event, result->failure, strlen(result->failure));
    }
    if (!result->failure && is_usable(line))
        HASH_ADD_KEYPTR(hh, manager->idle_lines, line->name, strlen(line->name), line);
    else
        hang_up(line);
}

static struct node_line *dial(struct manager *manager, const struct node_call_spec *call,
                              const char *name)
{
    struct node_line *line = NEW(struct node_line);
    struct container_id id = {manager->engine->settings.cluster_timestamp, call->app, call->attempt,
                              0};
    Wire__NodeId node = WIRE__NODE_ID__INIT;

    node.host = (char *)call->host;
    node.port = call->port;

    Wire__Token token = grant_node_token(manager, id, call->user, &node, "");

    line->manager = manager;
    line->name = text_copy(name);
    line->expires = clock_now() + LIFETIME_MS;
    line->client = rpc_client_create(&(struct rpc_target){
        .host = call->host,
        .port = call->port,
        .protocol = YARN_PROTOCOL("api.ContainerManagementProtocol"),
        .token = &token,
    });
    token_free(&token);
    return line;
}

void manager_call_node(struct manager *manager, const struct node_call_spec *call, int64_t ticket)
{
    char *name = text_format("%s:%d %d %d", call->host, call->port, call->app, call->attempt);
    struct node_line *line;

    while ((line = take_idle(manager, name)) && !is_usable(line))
        hang_up(line);
    line = line ? line : dial(manager, call, name);
    line->ticket = ticket;
    rpc_client_call(line->client, call->method, call->request, call->size, on_reply, line);
    free(name);
}
