/* readings.h - a node's readings as wire records, and back. */
#pragma once
#include "engine/engine.h"
#include "tracker.pb-c.h"

/* All that an agent measures. */
struct measurements {
    struct sensor sensors[MAX_SENSORS];
    struct disk disks[MAX_DISKS];
    uint32_t sensor_count, disk_count;
    double cpu_load, memory_load;
};

/* It points into itself and into the measurements, so both must stay where they are. */
struct wire_readings {
    Wire__Readings message;
    Wire__Sensor sensors[MAX_SENSORS], *sensor_pointers[MAX_SENSORS];
    Wire__Disk disks[MAX_DISKS], *disk_pointers[MAX_DISKS];
};

Wire__Readings *measurements_to_wire(struct wire_readings *wire, struct measurements *measurements);

/* Leaves out what is beyond the limits. The disks' paths stay the message's. */
void measurements_from_wire(struct measurements *measurements, const Wire__Readings *wire);
