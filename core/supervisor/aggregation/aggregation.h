/* aggregation.h - puts the logs that an application has left on this node into one file in HDFS,
 * where and as a NodeManager would. It is a process of its own, since it takes on the user's
 * account. */
#pragma once

#define AGGREGATION_COMMAND "supervise-aggregation"

/* Takes the application's folder (app_records.h). Prints why it has failed, if it has. */
int aggregation_main(const char *folder);
