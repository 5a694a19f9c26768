#include "rpc/readings.h"

#include <limits.h>
#include <math.h>
#include <string.h>

static const double THOUSANDTHS = 1000, PERCENT = 100;

/* Returns whether there is a value. */
static bool put(int32_t *field, double value, double unit)
{
    *field = isnan(value) ? 0 : (int32_t)fmax(fmin(round(value * unit), INT32_MAX), INT32_MIN);
    return !isnan(value);
}

static double get(bool has_value, int32_t field, double unit)
{
    return has_value ? field / unit : NAN;
}

static double get_share(bool has_value, int32_t percent)
{
    return get(has_value && percent >= 0 && percent <= PERCENT, percent, PERCENT);
}

Wire__Readings *measurements_to_wire(struct wire_readings *wire, struct measurements *measurements)
{
    Wire__Readings *message = &wire->message;

    wire__readings__init(message);
    message->has_cpu_percent = put(&message->cpu_percent, measurements->cpu_load, PERCENT);
    message->has_memory_percent = put(&message->memory_percent, measurements->memory_load, PERCENT);
    message->sensors = wire->sensor_pointers;
    message->disks = wire->disk_pointers;
    for (uint32_t i = 0; i < measurements->sensor_count; i++) {
        struct sensor *sensor = &measurements->sensors[i];
        Wire__Sensor *part = &wire->sensors[i];

        wire__sensor__init(part);
        part->name = sensor->name;
        part->state = (int32_t)sensor->state;
        part->has_temperature = put(&part->temperature, sensor->celsius, THOUSANDTHS);
        part->has_max = put(&part->max, sensor->max, THOUSANDTHS);
        part->has_critical = put(&part->critical, sensor->critical, THOUSANDTHS);
        message->sensors[message->n_sensors++] = part;
    }
    for (uint32_t i = 0; i < measurements->disk_count; i++) {
        const struct disk *disk = &measurements->disks[i];
        Wire__Disk *part = &wire->disks[i];

        wire__disk__init(part);
        part->path = disk->path;
        part->state = (int32_t)disk->state;
        part->total_mb = disk->total_mb;
        part->free_mb = disk->free_mb;
        put(&part->busy_percent, disk->load, PERCENT);
        message->disks[message->n_disks++] = part;
    }
    return message;
}

static struct sensor sensor_from_wire(const Wire__Sensor *wire)
{
    struct sensor sensor = {
        .state = (uint32_t)wire->state <= SENSOR_STALE ? wire->state : SENSOR_UNREADABLE,
        .celsius = get(wire->has_temperature, wire->temperature, THOUSANDTHS),
        .max = get(wire->has_max, wire->max, THOUSANDTHS),
        .critical = get(wire->has_critical, wire->critical, THOUSANDTHS),
    };

    memcpy(sensor.name, wire->name, strnlen(wire->name, sizeof sensor.name - 1));
    return sensor;
}

void measurements_from_wire(struct measurements *measurements, const Wire__Readings *wire)
{
    measurements->cpu_load = get_share(wire->has_cpu_percent, wire->cpu_percent);
    measurements->memory_load = get_share(wire->has_memory_percent, wire->memory_percent);
    measurements->sensor_count = measurements->disk_count = 0;
    for (size_t i = 0; i < wire->n_sensors && i < MAX_SENSORS; i++)
        measurements->sensors[measurements->sensor_count++] = sensor_from_wire(wire->sensors[i]);
    for (size_t i = 0; i < wire->n_disks && i < MAX_DISKS; i++) {
        const Wire__Disk *disk = wire->disks[i];

        if (strnlen(disk->path, PATH_MAX) == PATH_MAX)
            continue;
        measurements->disks[measurements->disk_count++] = (struct disk){
            .path = disk->path,
            .state = (uint32_t)disk->state < DISK_UNREPORTED ? disk->state : DISK_FAILING,
            .total_mb = disk->total_mb > 0 ? disk->total_mb : 0,
            .free_mb = disk->free_mb > 0 ? disk->free_mb : 0,
            .load = fmax(get_share(true, disk->busy_percent), 0),
        };
    }
}
