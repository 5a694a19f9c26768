/* An agent's start and its end. */
#include <pwd.h>

#include "agent/internal.h"
#include "base/log.h"
#include "supervisor/cgroup_roots.h"

void agent_stop(struct agent *agent)
{
    struct task *task;

    agent->stopping = true;
    DL_FOREACH (agent->current, task)
        task_stop(task, EXIT_ABORTED);
    agent_report_soon(agent);
}

bool agent_has_stopped(const struct agent *agent)
{
    return agent->stopped;
}

const char *agent_failure(const struct agent *agent)
{
    return agent->failure;
}

struct resources agent_machine_size(void)
{
    uint64_t memory = uv_get_total_memory();
    uint64_t limit = uv_get_constrained_memory();

    if (limit > 0 && limit < memory)
        memory = limit;
    return (struct resources){
        {[MEMORY] = (int64_t)(memory >> 20), [VCORES] = uv_available_parallelism()}};
}

/* A node is known by its address. So an agent that may use any port takes the last one's, unless
 * something else has: then it is a new node, and the old one will be lost. */
static int start_serving(struct agent *agent, struct error *err)
{
    struct endpoint *endpoint = &agent->settings.listen;
    struct endpoint before = *endpoint;
    struct rpc_service service = {
        .protocol = YARN_PROTOCOL("api.ContainerManagementProtocol"),
        .handle = service_handle,
        .find_token_key = service_find_token_key,
        .context = agent,
        .trust = &agent->settings.trust,
    };

    before.port = agent->home.last_port;
    if (endpoint->port == 0 && rpc_serve(&service, &before, err) == 0)
        *endpoint = before;
    else if (rpc_serve(&service, endpoint, err) < 0)
        return -1;
    return home_note_port(&agent->home, endpoint->port, err);
}

static const char *keeper(const struct agent *agent, const char *cgroup)
{
    if (!cgroup)
        return "watching";
    return agent->cgroups.unified ? "cgroups v2" : "cgroups v1";
}

static int prepare(struct agent *agent, struct error *err)
{
    struct agent_settings *settings = &agent->settings;
    const struct passwd *account = settings->manager_user ? getpwnam(settings->manager_user) : NULL;

    if (settings->manager_user && !account)
        return error_set(err, "heddle.agent.manager-user: there is no user %s",
                         settings->manager_user);
    agent->manager_uid = account ? (int64_t)account->pw_uid : PEER_ELSEWHERE;
    if (home_open(&agent->home, settings, err) < 0 || start_serving(agent, err) < 0)
        return -1;
    agent->shuffle = (struct shuffle){.endpoint = settings->listen, .home = agent->home.directory};
    cgroups_find(settings->cgroups, &agent->cgroups);
    log_info("limits are kept by %s for memory, %s for processors and %s for processes",
             keeper(agent, agent->cgroups.memory), keeper(agent, agent->cgroups.cpu),
             keeper(agent, agent->cgroups.pids));
    health_report_start(agent);
    return supervisors_adopt(agent, err);
}

struct agent *agent_start(const struct agent_settings *settings, struct error *err)
{
    struct agent *agent = NEW(struct agent);

    agent->settings = *settings;
    heartbeat_init(agent);
    managers_init(agent);
    fencing_start(agent);
    if (prepare(agent, err) < 0)
        return NULL;
    wire__node_id__init(&agent->id);
    agent->id.host = (char *)settings->host;
    agent->id.port = agent->settings.listen.port;
    agent->address = text_format("%s:%d", agent->id.host, agent->id.port);
    agent_report_soon(agent);
    logs_start(agent);
    return agent;
}
