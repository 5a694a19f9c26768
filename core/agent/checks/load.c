/* How busy the whole machine is, whoever is keeping it so. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "agent/checks/sensor_sources.h"
#include "base/files.h"

/* Columns of the first line of /proc/stat. Those after these count some time twice. */
enum {
    IDLE = 3,
    WAITING_FOR_IO = 4,
    COLUMNS = 8
};

double load_of_cpu(struct cpu_times *before)
{
    char line[256], *next = line + strlen("cpu");
    struct cpu_times now = {0};

    if (!file_read_text("/proc", "stat", line, sizeof line) || strstr(line, "cpu") != line)
        return NAN;
    for (int column = 0; column < COLUMNS; column++) {
        int64_t ticks = strtoll(next, &next, 10);

        now.all += ticks;
        now.idle += column == IDLE || column == WAITING_FOR_IO ? ticks : 0;
    }

    double all = (double)(now.all - before->all), idle = (double)(now.idle - before->idle);

    *before = now;
    return all > 0 ? fmin(fmax(1 - idle / all, 0), 1) : NAN;
}

double load_of_memory(void)
{
    int64_t total = file_read_number("/proc", "meminfo", "MemTotal:");
    int64_t available = file_read_number("/proc", "meminfo", "MemAvailable:");

    return total > 0 && available >= 0 ? 1 - (double)available / (double)total : NAN;
}
