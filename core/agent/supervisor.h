/* supervisor.h - the process that stands between the agent and one container.
 * It reads its orders from standard input, and stops the container when that closes, so a
 * container never outlives its agent. As a subreaper it inherits whatever the container orphans,
 * and it exits, with the container's status, only when no process and no scratch file is left. */
#pragma once

int supervisor_main(void);
