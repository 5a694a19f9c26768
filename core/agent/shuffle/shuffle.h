/* shuffle.h - MapReduce's shuffle: reducers fetch their share of each map's output over HTTP.
 * Each connection has a thread, and all that it needs is in the agent's home (app_records.h). So it
 * shares nothing with the event loop, and a new agent goes on where the last left off. */
#pragma once
#include <stdbool.h>

#include "net/endpoint.h"

#define SHUFFLE_SERVICE "mapreduce_shuffle"

struct shuffle {
    struct endpoint endpoint;
    int home;
    bool is_serving;
};

/* Does nothing if it serves already. Takes any port if that one is in use. Returns 0, or -1 with
 * err set. */
int shuffle_start(struct shuffle *shuffle, int32_t port, struct error *err);
