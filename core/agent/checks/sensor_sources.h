/* sensor_sources.h - where readings come from. A sensor that is read comes back as SENSOR_USED. */
#pragma once
#include <glob.h>
#include <stdbool.h>

#include "agent/checks/settings.h"
#include "engine/readings.h"

/* sysfs.c. A chip is a directory of hwmon's, or a thermal zone. Both block, and reading a chip may
 * do so for ever. */
void sysfs_find_chips(const char *root, glob_t *chips);
uint32_t sysfs_read_chip(const char *chip, struct texts chosen, struct sensor *sensors);

/* sensor_lines.c: reads a command's output, which it changes. docs/heat.md has the format. */
uint32_t sensor_lines_read(char *output, struct sensor *sensors);

/* load.c: both block briefly, and return a share of the machine, or NaN. */
struct cpu_times {
    int64_t all, idle;
};

/* Since the times that it is given, which it brings up to date. */
double load_of_cpu(struct cpu_times *before);
double load_of_memory(void);
