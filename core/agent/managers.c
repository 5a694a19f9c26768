/* Which manager the agent works for. Only the active one listens for nodes, but a frozen one still
 * takes connections. So while its calls fail or go unanswered, the agent asks all the others. */
#include "agent/internal.h"
#include "base/clock.h"
#include "base/log.h"

enum {
    SEARCH_MS = 200,
    PROBE_MS = 3000, /* after that, a new connection is quicker than TCP's next attempt */
};

static bool has_key(const struct agent *agent)
{
    return agent->settings.cluster_key.size > 0;
}

struct rpc_client *managers_dial(struct agent *agent, int32_t index)
{
    const struct manager_address *manager = &agent->settings.managers[index];
    Wire__Token token = cluster_token(&agent->settings.cluster_key);
    struct rpc_client *client = rpc_client_create(&(struct rpc_target){
        .host = manager->host,
        .port = manager->port,
        .protocol = YARN_PROTOCOL("server.api.ResourceTracker"),
        .user = "heddle-agent",
        .token = has_key(agent) ? &token : NULL,
        .protections = agent->settings.trust.protections,
        .kerberos = agent->settings.kerberos.keytab ? &agent->settings.kerberos : NULL,
        .server_principal = manager->principal,
    });

    token_free(&token);
    return client;
}

/* Any local user can listen on the manager's port while it is down, and would then be obeyed.
 * With a key or a keytab, the manager has proved itself in the handshake. */
int managers_check(struct agent *agent, struct rpc_client *client, struct error *err)
{
    bool is_proved = has_key(agent) || agent->settings.kerberos.keytab;
    struct peer peer;

    if (rpc_client_identify(client, &agent->settings.trust, &peer, err) < 0)
        return -1;
    if (!is_proved && peer.uid == PEER_STRANGER)
        return error_set(err, STRANGER_COMPLAINT, peer.ip);
    if (!is_proved && !peer_is_privileged(&peer) && peer.uid != agent->manager_uid)
        return error_set(err,
                         "it runs as uid %ld, which is neither root, the agent's user nor "
                         "heddle.agent.manager-user",
                         (long)peer.uid);
    agent->settings.trust.manager = peer;
    return 0;
}

static void end_probe(struct probe *probe)
{
    if (probe->client)
        rpc_client_destroy(probe->client);
    probe->client = NULL;
}

static void on_probe_answered(void *context, const struct rpc_result *result)
{
    struct probe *probe = context;
    struct agent *agent = probe->agent;
    struct rpc_client *client = probe->client;
    int32_t index = (int32_t)(probe - agent->search.probes);
    const struct manager_address *manager = &agent->settings.managers[index];
    struct error ignored;

    if (result->no_listener)
        fencing_note_refusal(agent, index, probe->asked_at);
    if (result->failure || managers_check(agent, client, &ignored) < 0) {
        end_probe(probe);
        return;
    }
    log_info("the manager at %s:%d is active", manager->host, manager->port);
    probe->client = NULL;
    managers_end_search(agent);
    agent->complained = false;
    agent_use_manager(agent, index, client);
}

static void on_search_timer(uv_timer_t *timer)
{
    struct agent *agent = OWNER_OF(timer, struct agent, search.timer);

    if (!agent->search.is_under_way)
        return;
    for (int32_t index = 0; index < agent->settings.manager_count; index++) {
        struct probe *probe = &agent->search.probes[index];

        if (index == agent->active || (probe->client && clock_now() - probe->asked_at < PROBE_MS))
            continue;
        end_probe(probe);
        *probe = (struct probe){agent, managers_dial(agent, index), clock_now()};
        rpc_client_call(probe->client, "isActive", "", 0, on_probe_answered, probe);
    }
    managers_search_after(agent, SEARCH_MS);
}

void managers_search_after(struct agent *agent, int64_t delay_ms)
{
    agent->search.is_under_way = agent->settings.manager_count > 1;
    if (agent->search.is_under_way)
        uv_timer_start(&agent->search.timer, on_search_timer, (uint64_t)delay_ms, 0);
}

void managers_end_search(struct agent *agent)
{
    agent->search.is_under_way = false;
    for (int32_t index = 0; index < agent->settings.manager_count; index++)
        end_probe(&agent->search.probes[index]);
}

void managers_init(struct agent *agent)
{
    uv_timer_init(uv_default_loop(), &agent->search.timer);
}
