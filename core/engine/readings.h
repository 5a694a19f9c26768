/* readings.h - what a node measures: its heat, its load and its disks. These are facts too.
 * Temperatures are in degrees Celsius, and whatever is not known is NaN. */
#pragma once
#include <stdint.h>

enum {
    MAX_SENSORS = 512,
    SENSOR_NAME_SIZE = 64,
    RECENT_READINGS = 32,
    DEFAULT_CRITICAL = 95, /* for a sensor that names no limit */
    MAX_DISKS = 64,
};

enum sensor_state {
    SENSOR_USED,
    SENSOR_SPARE, /* there are better ones */
    SENSOR_IRRELEVANT,
    SENSOR_UNREADABLE,
    SENSOR_ABSURD,
    SENSOR_STALE,
};

struct sensor {
    char name[SENSOR_NAME_SIZE];
    enum sensor_state state;
    double celsius, max, critical;
};

struct readings {
    struct sensor *sensors;
    uint32_t sensor_count;
    struct sensor hottest;        /* of those used, the nearest to its critical limit */
    double cpu_load, memory_load; /* from 0 to 1 */

    /* A ring of the hottest's temperatures. Each holds until the next. */
    struct {
        int64_t at;
        double celsius;
    } recent[RECENT_READINGS];
    uint32_t changes;
};

enum disk_state {
    DISK_GOOD,
    DISK_FULL,
    DISK_READ_ONLY,
    DISK_VANISHED,
    DISK_HUNG,
    DISK_FAILING,
    DISK_UNREPORTED, /* it is known only from containers that are said to have it */
};

struct disk {
    char *path; /* of a directory on it */
    enum disk_state state;
    int64_t total_mb, free_mb;
    double load; /* the share of the time that it is busy */
    uint32_t containers;
    uint32_t stopping; /* containers, beside those */
};
