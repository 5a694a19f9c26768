#include "supervisor/cgroups.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "supervisor/cgroup_roots.h"
#include "supervisor/device_filter.h"

enum {
    LARGEST_ALLOCATION = 4 << 20
};

enum {
    PERIOD_US = 100000,
    LEAST_QUOTA_US = 1000,
    SHARES_PER_VCORE = 1024,
    MOST_SHARES = 262144,
    WEIGHT_PER_VCORE = 100,
    MOST_WEIGHT = 10000,
    REMOVAL_TRIES = 500,
    REMOVAL_PAUSE_US = 10000,
};

void cgroups_name(struct cgroups *cgroups, const Wire__Orders *orders)
{
    const Wire__Limits *limits = orders->limits;
    const char *roots[CONTROLLERS] = {
        [CONTROL_MEMORY] = limits->memory_mb > 0 ? limits->cgroups->memory : NULL,
        [CONTROL_CPU] = limits->cgroups->cpu,
        [CONTROL_PIDS] = limits->processes > 0 ? limits->cgroups->pids : NULL,
        [CONTROL_DEVICES] =
            limits->n_closed_devices > 0 || orders->after_tidying ? limits->cgroups->devices : NULL,
    };

    cgroups->unified = limits->cgroups->unified;
    for (int i = 0; i < CONTROLLERS; i++)
        cgroups->of[i] = roots[i] ? text_format("%s/heddle-%s", roots[i], orders->container) : NULL;
}

static bool set(const char *cgroup, const char *file, int64_t value)
{
    return cgroup_write(cgroup, file, "%" PRId64, value);
}

static int64_t at_most(int64_t value, int64_t most)
{
    return value < most ? value : most;
}

/* Swap counts too, where the kernel keeps count of it. */
static bool limit_memory(const char *cgroup, bool unified, const Wire__Limits *limits)
{
    int64_t bytes = limits->memory_mb << 20;

    if (!set(cgroup, unified ? "memory.max" : "memory.limit_in_bytes", bytes))
        return false;
    if (unified)
        set(cgroup, "memory.swap.max", 0);
    else if (!set(cgroup, "memory.memsw.limit_in_bytes", bytes))
        set(cgroup, "memory.swappiness", 0);
    return true;
}

static bool limit_cpu(const char *cgroup, bool unified, const Wire__Limits *limits)
{
    int64_t quota = limits->milli_cpus * PERIOD_US / 1000;

    quota = quota > LEAST_QUOTA_US ? quota : LEAST_QUOTA_US;
    if (unified)
        return set(cgroup, "cpu.weight", at_most(limits->vcores * WEIGHT_PER_VCORE, MOST_WEIGHT)) &&
               (!limits->strict_cpu ||
                cgroup_write(cgroup, "cpu.max", "%" PRId64 " %d", quota, PERIOD_US));
    return set(cgroup, "cpu.shares", at_most(limits->vcores * SHARES_PER_VCORE, MOST_SHARES)) &&
           (!limits->strict_cpu || (set(cgroup, "cpu.cfs_period_us", PERIOD_US) &&
                                    set(cgroup, "cpu.cfs_quota_us", quota)));
}

static bool limit_processes(const char *cgroup, bool unified, const Wire__Limits *limits)
{
    (void)unified;
    return set(cgroup, "pids.max", limits->processes);
}

void cgroups_create(struct cgroups *cgroups, const Wire__Limits *limits)
{
    static bool (*const limit[CONTROLLERS])(const char *, bool, const Wire__Limits *) = {
        limit_memory, limit_cpu, limit_processes, device_filter_apply};

    for (int i = 0; i < CONTROLLERS; i++) {
        char *cgroup = cgroups->of[i];

        if (!cgroup || ((mkdir(cgroup, 0755) == 0 || errno == EEXIST) &&
                        limit[i](cgroup, cgroups->unified, limits)))
            continue;
        if (!cgroups->unified)
            rmdir(cgroup);
        free(cgroup);
        cgroups->of[i] = NULL;
    }
}

/* Moving only the calling thread spares version 1 a lock that takes many milliseconds. */
bool cgroups_join(const struct cgroups *cgroups)
{
    for (int i = 0; i < CONTROLLERS; i++) {
        if (cgroups->of[i] && !set(cgroups->of[i], cgroups->unified ? "cgroup.procs" : "tasks", 0))
            return false;
        if (cgroups->of[i] && cgroups->unified)
            break;
    }
    return true;
}

/* A kill counts against its cgroup also when it was the whole machine that ran out. */
static bool has_met_limit(const struct cgroups *cgroups)
{
    const char *cgroup = cgroups->of[CONTROL_MEMORY];

    if (cgroups->unified)
        return file_read_number(cgroup, "memory.events", "oom ") > 0;

    int64_t limit = file_read_number(cgroup, "memory.limit_in_bytes", "");

    /* The peak is short of the limit by up to the allocation that failed. */
    return file_read_number(cgroup, "memory.max_usage_in_bytes", "") + LARGEST_ALLOCATION >=
               limit ||
           file_read_number(cgroup, "memory.memsw.max_usage_in_bytes", "") + LARGEST_ALLOCATION >=
               limit;
}

int64_t cgroups_memory_overrun(const struct cgroups *cgroups)
{
    const char *cgroup = cgroups->of[CONTROL_MEMORY];
    const char *events = cgroups->unified ? "memory.events" : "memory.oom_control";
    const char *peak = cgroups->unified ? "memory.peak" : "memory.max_usage_in_bytes";

    if (!cgroup || file_read_number(cgroup, events, "oom_kill ") <= 0 || !has_met_limit(cgroups))
        return -1;

    int64_t bytes = file_read_number(cgroup, peak, "");

    /* Older kernels keep no peak in version 2. */
    return (bytes >= 0 ? bytes : file_read_number(cgroup, "memory.max", "")) >> 20;
}

bool cgroups_refused_a_process(const struct cgroups *cgroups)
{
    const char *cgroup = cgroups->of[CONTROL_PIDS];

    return cgroup && file_read_number(cgroup, "pids.events", "max ") > 0;
}

static void kill_members(const char *cgroup)
{
    char members[BUFSIZ], *next = members, *end;

    if (set(cgroup, "cgroup.kill", 1))
        return;
    file_read_text(cgroup, "cgroup.procs", members, sizeof members);
    for (long pid; (pid = strtol(next, &end, 10)) > 0 && *end == '\n'; next = end)
        kill((pid_t)pid, SIGKILL);
}

void cgroups_remove(struct cgroups *cgroups)
{
    for (int i = 0; i < CONTROLLERS; i++) {
        const char *cgroup = cgroups->of[i];

        for (int try = 0; cgroup && try < REMOVAL_TRIES && rmdir(cgroup) < 0 && errno == EBUSY;
             try++) {
            kill_members(cgroup);
            usleep(REMOVAL_PAUSE_US);
        }
        free(cgroups->of[i]);
        cgroups->of[i] = NULL;
    }
}
