/* znodes.h - makes and removes a service's root in ZooKeeper. Each blocks, and returns 0, also if
 * there was nothing to do, or -1 with err set. */
#pragma once
#include "base/error.h"

/* With any missing parents. */
int znodes_make(const char *quorum, const char *path, struct error *err);

/* With all that is beneath it. `digest` is the NAME:PASSWORD that guards those, or empty. */
int znodes_remove(const char *quorum, const char *path, const char *digest, struct error *err);
