/* cgroups.h - a container's cgroups, in either version. */
#pragma once
#include <stdbool.h>

#include "supervisor.pb-c.h"

enum controller {
    CONTROL_MEMORY,
    CONTROL_CPU,
    CONTROL_PIDS,
    CONTROL_DEVICES,
    CONTROLLERS
};

struct cgroups {
    bool unified;
    char *of[CONTROLLERS]; /* NULL where there is none */
};

/* Only works out their paths. */
void cgroups_name(struct cgroups *cgroups, const Wire__Orders *orders);

/* One that cannot be made, or given its limit, becomes NULL. */
void cgroups_create(struct cgroups *cgroups, const Wire__Limits *limits);

/* For a process with one thread. Returns false, with errno set, if it cannot. */
bool cgroups_join(const struct cgroups *cgroups);

/* If the kernel has killed for want of memory, returns the most that was used, in MB; else -1. */
int64_t cgroups_memory_overrun(const struct cgroups *cgroups);
bool cgroups_refused_a_process(const struct cgroups *cgroups);

/* Kills whatever is still in them. */
void cgroups_remove(struct cgroups *cgroups);
