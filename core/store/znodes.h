/* znodes.h - makes and removes a service's nodes in ZooKeeper. */
#pragma once
#include <stdbool.h>

#include "base/error.h"

struct znode_request {
    const char *quorum, *path;
    bool removes;        /* with all that is beneath it; or else makes it, with its parents */
    const char *login;   /* the NAME:PASSWORD that guards it; may be NULL */
    const char *holding; /* it is removed only if this is its content; may be NULL */
};

/* It blocks. Returns 0, also if there was nothing to do, or -1 with err set. */
int znodes_perform(const struct znode_request *request, struct error *err);
