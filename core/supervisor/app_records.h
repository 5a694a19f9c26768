/* app_records.h - what the agent's home has on each of Hadoop's applications that has files here.
 * That is a folder of the application's name, with an AppRecord, and for each map task a link to
 * the application's directory on the map's disk. Supervisors write it, and no container can reach
 * it. */
#pragma once
#include "base/error.h"
#include "supervisor.pb-c.h"

enum {
    APP_RECORD_VERSION = 1
};

/* Enters a container. Returns 0, or -1 with err set. */
int app_record_write(int home, const Wire__Orders *orders, struct error *err);

/* Returns NULL if there is none, or it is damaged. Free it with message_free. */
Wire__AppRecord *app_record_read(int home, const char *app);

/* Opens the directory in which that map has left its output. Returns -1 if it never ran here. */
int app_record_open_map(int home, const char *app, const char *map);
