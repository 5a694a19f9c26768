/* supervisor.h - the process that stands between the agent and one container.
 * It reads its orders from standard input, which is then its connection to the agent (recovery.h).
 * As a subreaper it inherits whatever the container orphans, and it reports the container's end
 * only when no process and no scratch file is left. */
#pragma once

enum {
    EXIT_NOT_FETCHED = -1000, /* as from a NodeManager */
    EXIT_NOT_STARTED = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_BY_SIGNAL = 128,
    MAX_COMPLAINT = 1024,
};

int supervisor_main(void);
