/* sensor_choice.h - which sensors speak for a machine. Most say nothing about its processors, and
 * some say nonsense. */
#pragma once
#include "agent/checks/settings.h"
#include "engine/readings.h"

/* Whether a chip's sensors are worth reading. Reading a disk's may wake the disk. */
bool sensor_chip_matters(const char *chip, struct texts chosen);

/* Takes sensors that are SENSOR_USED if they were read, and leaves that only on the best of them.
 * Drops limits that make no sense. */
void sensors_choose(struct sensor *sensors, uint32_t count, struct texts chosen);

/* The same for an operator's command, all of whose sensors are meant. */
void sensors_screen(struct sensor *sensors, uint32_t count);
