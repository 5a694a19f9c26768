/* confinement.h - holds a container to its memory, processors and processes: through cgroups where
 * there are any, and else by watching its process tree. */
#pragma once
#include "base/error.h"
#include "supervisor/cgroups.h"

enum {
    CONFINEMENT_CHECK_MS = 500
};

struct confinement {
    const Wire__Limits *allowed;
    struct cgroups cgroups;
    int64_t cpu_ms, cpu_counted_at;
};

/* End with cgroups_remove. */
void confinement_begin(struct confinement *confinement, const Wire__Orders *orders);

/* Returns 0, or the exit code of a container that has gone past a limit, with err set. */
int32_t confinement_check(struct confinement *confinement, bool has_ended, struct error *err);
