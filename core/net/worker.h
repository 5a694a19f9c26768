/* worker.h - a thread for one kind of blocking work. Unlike libuv's pool, nothing else can hold it
 * up, and if it hangs it holds up nothing else. It lasts as long as the process. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

struct worker;

typedef void worker_step(void *context);

struct worker *worker_create(void);

/* Calls `job` on the thread, and then `done` on the event loop. Give it one job at a time. */
void worker_run(struct worker *worker, worker_step *job, worker_step *done, void *context);

/* The same on a thread that lasts for this job alone. Returns false if no thread is to be had. */
bool worker_run_once(worker_step *job, worker_step *done, void *context);

enum {
    REPEAT_NO_MORE = -1
};

/* Calls `job` again and again on a thread of its own, however busy the loop is. The job returns the
 * milliseconds until the next time. `done` may be NULL, and may follow several jobs at once. */
void worker_repeat(int64_t (*job)(void *context), worker_step *done, void *context);
