#include "supervisor/confinement.h"

#include <inttypes.h>

#include "base/clock.h"
#include "engine/engine.h"
#include "supervisor/process_tree.h"

/* A watcher cannot throttle, so it forgives a burst such as a JVM's start. */
enum {
    CPU_WINDOW_MS = 10000,
    CPU_LEEWAY_PERCENT = 25
};

void confinement_begin(struct confinement *confinement, const Wire__Orders *orders)
{
    *confinement = (struct confinement){.allowed = orders->limits, .cpu_counted_at = clock_now()};
    cgroups_name(&confinement->cgroups, orders);
    cgroups_create(&confinement->cgroups, orders->limits);
}

static int32_t over_memory(int64_t used_mb, const Wire__Limits *allowed, struct error *err)
{
    error_set(err,
              "it ran out of memory: it was using %" PRId64 " MB, and its limit is %" PRId64 " MB",
              used_mb, allowed->memory_mb);
    return EXIT_OVER_MEMORY;
}

static int32_t check_cgroups(const struct confinement *confinement, struct error *err)
{
    int64_t peak_mb = cgroups_memory_overrun(&confinement->cgroups);

    if (peak_mb >= 0)
        return over_memory(peak_mb, confinement->allowed, err);
    if (cgroups_refused_a_process(&confinement->cgroups)) {
        error_set(err, "it tried to go past its limit of %" PRId64 " processes and threads",
                  confinement->allowed->processes);
        return EXIT_OVER_LIMIT;
    }
    return 0;
}

static int32_t watch_memory(const Wire__Limits *allowed, struct process_usage usage,
                            struct error *err)
{
    int64_t limit_kb = allowed->memory_mb * 1024;
    int64_t used_kb = usage.resident_kb > limit_kb ? process_tree_memory_kb() : 0;

    return used_kb > limit_kb ? over_memory((used_kb + 1023) / 1024, allowed, err) : 0;
}

static int32_t watch_processes(const Wire__Limits *allowed, struct process_usage usage,
                               struct error *err)
{
    if (usage.threads <= allowed->processes)
        return 0;
    error_set(err, "it had %" PRId64 " processes and threads, and its limit is %" PRId64,
              usage.threads, allowed->processes);
    return EXIT_OVER_LIMIT;
}

static int32_t watch_cpu(struct confinement *confinement, struct process_usage usage,
                         struct error *err)
{
    int64_t elapsed_ms = clock_now() - confinement->cpu_counted_at;
    int64_t milli_cpus = (usage.cpu_ms - confinement->cpu_ms) * 1000 / elapsed_ms;
    int64_t allowed = confinement->allowed->milli_cpus;

    confinement->cpu_ms = usage.cpu_ms;
    confinement->cpu_counted_at += elapsed_ms;
    if (milli_cpus * 100 <= allowed * (100 + CPU_LEEWAY_PERCENT))
        return 0;
    if (!confinement->allowed->strict_cpu) {
        process_tree_demote();
        return 0;
    }
    error_set(err, "it used %.2f processors for %d seconds, and its limit is %.2f",
              (double)milli_cpus / 1000, CPU_WINDOW_MS / 1000, (double)allowed / 1000);
    return EXIT_OVER_LIMIT;
}

static int32_t watch(struct confinement *confinement, struct error *err)
{
    const Wire__Limits *allowed = confinement->allowed;
    char *const *cgroups = confinement->cgroups.of;
    bool for_memory = allowed->memory_mb > 0 && !cgroups[CONTROL_MEMORY];
    bool for_processes = allowed->processes > 0 && !cgroups[CONTROL_PIDS];
    bool for_cpu =
        !cgroups[CONTROL_CPU] && clock_now() - confinement->cpu_counted_at >= CPU_WINDOW_MS;
    int32_t exit_code = 0;

    if (!for_memory && !for_processes && !for_cpu)
        return 0;

    struct process_usage usage = process_tree_count();

    if (for_memory)
        exit_code = watch_memory(allowed, usage, err);
    if (for_processes && exit_code == 0)
        exit_code = watch_processes(allowed, usage, err);
    if (for_cpu && exit_code == 0)
        exit_code = watch_cpu(confinement, usage, err);
    return exit_code;
}

int32_t confinement_check(struct confinement *confinement, bool has_ended, struct error *err)
{
    int32_t exit_code = check_cgroups(confinement, err);

    return exit_code != 0 || has_ended ? exit_code : watch(confinement, err);
}
