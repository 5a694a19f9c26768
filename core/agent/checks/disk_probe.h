/* disk_probe.h - one look at a directory and its disk. It blocks, and on a hung disk for ever. */
#pragma once
#include <stddef.h>

#include "agent/checks/settings.h"
#include "engine/readings.h"

/* It carries what one look needs of the last. */
struct disk_probe {
    const struct disk_settings *settings;
    const char *path;
    bool is_for_logs;

    enum disk_state state;
    int cause; /* an errno, or 0 */
    int64_t device, total_mb, free_mb;
    double load;

    char *mount_point; /* NULL until the directory has been seen */
    bool was_unmounted;
    int64_t looks, busy_ms, looked_at;
};

void disk_probe_run(struct disk_probe *probe);
