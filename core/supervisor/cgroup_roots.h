/* cgroup_roots.h - where containers' cgroups can be made, in either version. */
#pragma once
#include <stdbool.h>

#include "supervisor.pb-c.h"

/* `within` is "own" for this process's cgroup, a path in the hierarchy, or "off". A controller that
 * this process may not use is left NULL. In version 2 the process may move to a cgroup beneath its
 * own. It blocks. */
void cgroups_find(const char *within, Wire__Cgroups *roots);

/* Writes a line to one of a cgroup's files. Returns false, with errno set, if it is refused. */
bool cgroup_write(const char *cgroup, const char *file, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
