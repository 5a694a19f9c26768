/* A machine's sensors and disks, which are as the simulation last set them. */
#include <math.h>

#include "agent/checks/disk_probe.h"
#include "agent/checks/sensors.h"
#include "base/memory.h"
#include "seams.h"

struct part {
    char *path;
    double value;
    UT_hash_handle hh;
};

static struct part *parts;

static struct part *part_at(const char *path)
{
    struct part *part;

    HASH_FIND_STR(parts, path, part);
    if (!part) {
        part = NEW(struct part);
        part->path = text_copy(path);
        HASH_ADD_KEYPTR(hh, parts, part->path, strlen(part->path), part);
    }
    return part;
}

void seam_set_hardware(const char *path, double value)
{
    part_at(path)->value = value;
}

struct sensors *sensors_start(const struct sensor_settings *settings)
{
    return (struct sensors *)part_at(settings->sysfs_root);
}

bool sensors_are_known(const struct sensors *sensors)
{
    (void)sensors;
    return true;
}

void sensors_measurements(const struct sensors *sensors, struct measurements *measurements)
{
    double celsius = ((const struct part *)sensors)->value;

    measurements->sensors[0] =
        (struct sensor){"cpu", SENSOR_USED, celsius, .max = 84, .critical = 100};
    measurements->sensor_count = 1;
    measurements->cpu_load = measurements->memory_load = NAN;
}

/* A disk's name is its last character, and its directory for logs is on it. */
void disk_probe_run(struct disk_probe *probe)
{
    char *disk =
        memory_copy(probe->path, strlen(probe->path) - (probe->is_for_logs ? strlen("/logs") : 0));

    probe->state = (enum disk_state)part_at(disk)->value;
    probe->device = (unsigned char)disk[strlen(disk) - 1];
    probe->total_mb = probe->free_mb = 1000;
    free(disk);
}
