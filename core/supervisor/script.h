/* script.h - the shell script that starts a container which Hadoop's code has described.
 * Its variables and its command are shell text, which counts on being expanded inside double
 * quotes. That is the user's own code, and runs as they do. */
#pragma once
#include <stdio.h>

#include "supervisor.pb-c.h"

#define SCRIPT_NAME "launch_container.sh"

enum {
    MAX_SCRIPT_VARIABLES = 10000
};

void script_write(FILE *script, const Wire__Orders *orders);
