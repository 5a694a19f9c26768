/* settings.h - what the agent checks about its machine, and how often. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

struct texts {
    const char *const *list;
    int32_t count;
};

struct sensor_settings {
    const char *sysfs_root;
    const char *command; /* in place of sysfs; may be NULL */
    struct texts chosen; /* patterns of sensors' names; with none, the processors' are used */
    int32_t interval_ms;
};

struct disk_settings {
    const char *sysfs_root;
    struct texts directories, log_directories;
    bool checked; /* if not, every disk counts as good */
    int32_t interval_ms, timeout_ms;
    int64_t least_free_mb;
    double fullest;    /* the share of a disk that may be used, */
    int64_t ample_mb;  /* unless it has this much free */
    double least_good; /* the share of the disks that a healthy node has in order */
};

/* An operator's script that is run from time to time. */
struct health_script {
    const char *command;
    int32_t interval_ms, timeout_ms;
};

enum {
    MAX_HEALTH_SCRIPTS = 4 /* as in YARN */
};

struct health_settings {
    struct health_script scripts[MAX_HEALTH_SCRIPTS];
    int32_t count;
};
