/* device_filter.h - closes other containers' GPUs to the processes of a cgroup. */
#pragma once
#include <stdbool.h>

#include "supervisor.pb-c.h"

/* Returns false if the kernel will not have it. */
bool device_filter_apply(const char *cgroup, bool unified, const Wire__Limits *limits);
