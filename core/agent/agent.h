/* agent.h - the daemon on each node. To the manager it is a NodeManager: it registers, sends
 * heartbeats, and starts the containers that come with the manager's signature. It runs no Lua. */
#pragma once
#include "agent/checks/settings.h"
#include "engine/engine.h"
#include "net/kerberos.h"
#include "net/peer.h"
#include "rpc/secret.h"

struct agent;

/* When containers are stopped because the manager may give the node up: see fencing.c. */
enum fence_when {
    FENCE_UNREACHABLE, /* its machine does not answer */
    FENCE_UNANSWERED,  /* it does not answer, for whatever reason */
    FENCE_OFF,         /* only if the agent itself is dead or hung */
};

enum {
    MAX_MANAGERS = 9
};

struct manager_address {
    const char *host;
    int32_t port;
    const char *principal; /* if the agent has one too */
};

/* The strings must outlive the agent. */
struct agent_settings {
    struct engine_settings cluster; /* for the names of resources */
    struct resources total;
    const char *host;  /* the name that the node goes by */
    const char *label; /* that it reports, or NULL */
    struct endpoint listen;
    struct manager_address managers[MAX_MANAGERS];
    int32_t manager_count;
    const char *manager_user; /* besides root and the agent's own; may be NULL */
    struct trust trust;
    struct secret cluster_key;
    struct kerberos_identity kerberos; /* only if there is no key */
    const char *state_directory;
    const char *common_log_root;     /* for containers that were granted no disk */
    const char *inherited_variables; /* divided by commas */
    struct texts default_variables;  /* NAME=VALUE, for Hadoop's containers */
    int32_t shuffle_port;
    bool shuffle_wants_tls;
    int32_t grace_ms; /* between SIGTERM and SIGKILL */
    int32_t log_retention_seconds;
    bool allow_root, share_account;
    enum fence_when fencing;

    struct sensor_settings sensors;
    struct disk_settings disks;
    struct health_settings health;
    struct health_script attributes; /* its command may be NULL */
    uint32_t devices;                /* a bit for each GPU, by its index */
    struct texts device_files;       /* by the same; empty where there is none */

    const char *cgroups; /* "own", "off", or a path within the hierarchy */
    bool limits_memory, strict_cpu;
    int32_t most_processes;

    const char *namenode, *other_namenode, *authorities; /* as in Fetching, like the next two */
    struct texts nameservices;
    int32_t hdfs_patience_ms;
    int64_t cache_mb, most_fetched_mb;

    struct {
        const char *namenode; /* NULL if logs stay on the node */
        const char *root, *bucket_folder;
    } aggregation;
};

/* Adopts the containers of the last agent at its address, joins the event loop, and lasts as long
 * as the process. Returns NULL with err set. */
struct agent *agent_start(const struct agent_settings *settings, struct error *err);

/* Stops every container and then leaves the cluster, which stops the event loop. */
void agent_stop(struct agent *agent);
bool agent_has_stopped(const struct agent *agent);

/* Why it stopped by itself, or NULL. */
const char *agent_failure(const struct agent *agent);

/* The machine's memory and processors, within the limits of this process. */
struct resources agent_machine_size(void);
