/* sensors.h - keeps the machine's temperatures and load up to date, off the event loop. */
#pragma once
#include "agent/checks/settings.h"
#include "rpc/readings.h"

struct sensors;

/* It joins the event loop, and lasts as long as the process. */
struct sensors *sensors_start(const struct sensor_settings *settings);

/* Whether every sensor has been read once. */
bool sensors_are_known(const struct sensors *sensors);

/* Fills in the sensors and the loads. */
void sensors_measurements(const struct sensors *sensors, struct measurements *measurements);
