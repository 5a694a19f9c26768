/* command.h - runs an operator's shell command beside the event loop. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum {
    MAX_COMMAND_OUTPUT = 65536 /* the rest is dropped */
};

struct command_result {
    char *output; /* may be changed; it lasts until the callback returns */
    bool timed_out;
};

typedef void command_callback(void *context, const struct command_result *result);

/* One that overruns is killed, with its process group; 0 sets no limit. Returns false if it cannot
 * be started. */
bool command_run(const char *line, int64_t timeout_ms, command_callback *done, void *context);
