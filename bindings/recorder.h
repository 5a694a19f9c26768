/* recorder.h - an engine listener that notes each placement and end, for Lua to read afterwards.
 * The simulator uses it where the manager has its own listener. */
#pragma once
#include "engine/engine.h"

struct recorded {
    int32_t app;
    int64_t container;
    int64_t request_id;
    int32_t exit_code;
    bool ended;
};

struct recorder {
    struct engine_listener listener;
    struct recorded *entries;
    uint32_t count; /* the reader sets it back to 0 */
    uint32_t capacity;
};

struct recorder *recorder_create(struct engine *engine);
void recorder_destroy(struct recorder *recorder);
