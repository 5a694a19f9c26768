/* history.h - the containers that ended most recently, for the REPL, `why` and `logs`. */
#pragma once
#include "engine/facts.h"

enum {
    HISTORY_LENGTH = 20000
};

struct past_container {
    int32_t app, attempt, port, exit_code;
    int64_t number, memory, vcores, started, ended;
    char *user, *queue, *host, *why; /* all in the block that `user` opens */
    char *disk;                      /* its main one, or NULL */
};

struct history {
    struct past_container ring[HISTORY_LENGTH];
    int64_t count; /* ever */
};

void history_add(struct history *history, const struct container *container, int64_t now,
                 const char *why);

struct manager;
const struct history *manager_history(const struct manager *manager);
