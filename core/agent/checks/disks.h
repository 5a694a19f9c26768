/* disks.h - the agent's directories, and how their disks are. Each is looked at on a thread of its
 * own, so nothing here waits for a disk. */
#pragma once
#include "agent/checks/settings.h"
#include "rpc/readings.h"

struct disks;

/* A directory for containers, and where the logs of those go. */
struct disk_place {
    const char *path, *log_root;
    int64_t device;
    enum disk_state state;
};

/* It joins the event loop, lasts as long as the process, and calls back when a state changes. */
struct disks *disks_start(const struct disk_settings *settings, const char *home,
                          void (*on_change)(void *context), void *context);

/* Looks at them now: there is reason to think that one has failed. */
void disks_check(struct disks *disks);

/* Whether the first look at each is over. */
bool disks_are_known(const struct disks *disks);

/* Directories on one device count once. Returns how many places there are. */
uint32_t disks_list(const struct disks *disks, struct disk_place places[MAX_DISKS]);

/* Returns false if the agent has no such directory. */
bool disks_find(const struct disks *disks, const char *path, struct disk_place *place);

void disks_measurements(const struct disks *disks, struct measurements *measurements);

/* Returns NULL unless too few are good, or the agent's home is bad. The caller frees it. */
char *disks_complaint(const struct disks *disks);

const char *disk_state_name(enum disk_state state);
