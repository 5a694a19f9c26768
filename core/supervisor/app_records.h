/* app_records.h - what the agent's home has on each application that has files here. That is a
 * folder of the application's name, which supervisors write and no container can reach. It has:
 *
 *   record           an AppRecord, if it is one of Hadoop's
 *   attempt_...      for each map task, a link to the application's directory on the map's disk
 *   disk_...         the same, for each disk on which another container may have left output
 *   aggregation      an AggregationRecord, if its logs go to HDFS; and then
 *   logs_CONTAINER   a link to the logs of each container */
#pragma once
#include "base/error.h"
#include "supervisor.pb-c.h"

enum {
    APP_RECORD_VERSION = 1,
    AGGREGATION_RECORD_VERSION = 1,
};

#define AGGREGATION_RECORD "aggregation"
#define LOGS_LINK_PREFIX "logs_"

/* Enters a container. Returns 0, or -1 with err set. */
int app_record_write(int home, const Wire__Orders *orders, struct error *err);

/* Returns NULL if there is none, or it is damaged. Free it with message_free. */
Wire__AppRecord *app_record_read(int home, const char *app);

/* Opens the application's directory in which that task has left its output. Returns -1 if there is
 * none here. */
int app_record_open_output(int home, const char *app, const char *task);
