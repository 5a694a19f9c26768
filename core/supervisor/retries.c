#include "supervisor/retries.h"

#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "supervisor/supervisor.h"

enum {
    AT_ANY_ERROR = 1,
    AT_LISTED_ERRORS = 2,
    SHORTEST_INTERVAL_MS = 1000,
};

static bool applies(const Wire__Retries *wanted, int32_t exit_code)
{
    bool is_listed = false;

    if (exit_code <= 0 || exit_code == EXIT_BY_SIGNAL + SIGKILL ||
        exit_code == EXIT_BY_SIGNAL + SIGTERM)
        return false;
    for (size_t i = 0; i < wanted->n_exit_codes; i++)
        is_listed |= wanted->exit_codes[i] == exit_code;
    return wanted->policy == AT_ANY_ERROR || (wanted->policy == AT_LISTED_ERRORS && is_listed);
}

/* Returns false if there have been too many. */
static bool count(struct retry_history *history, const Wire__Retries *wanted)
{
    int64_t now = clock_now();

    while (wanted->validity_ms > 0 && history->count > 0 &&
           now - history->times[0] > wanted->validity_ms)
        memmove(history->times, history->times + 1, (size_t)--history->count * sizeof now);
    if (history->count >= wanted->most)
        return false;
    history->times = memory_resize(history->times, (size_t)(history->count + 1) * sizeof now);
    history->times[history->count++] = now;
    return true;
}

int64_t retries_decide(struct retry_history *history, const Wire__Retries *wanted,
                       int32_t exit_code)
{
    if (!wanted || !applies(wanted, exit_code) || (wanted->most >= 0 && !count(history, wanted)))
        return -1;
    return wanted->interval_ms > SHORTEST_INTERVAL_MS ? wanted->interval_ms : SHORTEST_INTERVAL_MS;
}
