#include "net/worker.h"

#include <stdlib.h>
#include <uv.h>

#include "base/memory.h"

struct worker {
    uv_async_t finished;
    uv_sem_t has_job;
    uv_thread_t thread;
    worker_step *job, *done;
    int64_t (*repeated_job)(void *context);
    void *context;
};

static void work(void *argument)
{
    struct worker *worker = argument;

    for (;;) {
        uv_sem_wait(&worker->has_job);
        worker->job(worker->context);
        uv_async_send(&worker->finished);
    }
}

static void on_finished(uv_async_t *finished)
{
    struct worker *worker = (struct worker *)finished;

    if (worker->done)
        worker->done(worker->context);
}

struct worker *worker_create(void)
{
    struct worker *worker = NEW(struct worker);

    if (uv_async_init(uv_default_loop(), &worker->finished, on_finished) < 0 ||
        uv_sem_init(&worker->has_job, 0) < 0 || uv_thread_create(&worker->thread, work, worker) < 0)
        abort();
    return worker;
}

void worker_run(struct worker *worker, worker_step *job, worker_step *done, void *context)
{
    worker->job = job;
    worker->done = done;
    worker->context = context;
    uv_sem_post(&worker->has_job);
}

static void work_once(void *argument)
{
    struct worker *worker = argument;

    worker->job(worker->context);
    uv_async_send(&worker->finished);
}

static void free_worker(uv_handle_t *finished)
{
    free(finished);
}

static void on_finished_once(uv_async_t *finished)
{
    struct worker *worker = (struct worker *)finished;

    uv_thread_join(&worker->thread);
    uv_close((uv_handle_t *)finished, free_worker);
    worker->done(worker->context);
}

bool worker_run_once(worker_step *job, worker_step *done, void *context)
{
    struct worker *worker = NEW(struct worker);

    *worker = (struct worker){.job = job, .done = done, .context = context};
    uv_async_init(uv_default_loop(), &worker->finished, on_finished_once);
    if (uv_thread_create(&worker->thread, work_once, worker) == 0)
        return true;
    uv_close((uv_handle_t *)&worker->finished, free_worker);
    return false;
}

static void work_repeatedly(void *argument)
{
    struct worker *worker = argument;
    int64_t rest_ms;

    while ((rest_ms = worker->repeated_job(worker->context)) != REPEAT_NO_MORE) {
        uv_async_send(&worker->finished);
        uv_sleep((unsigned)rest_ms);
    }
}

void worker_repeat(int64_t (*job)(void *context), worker_step *done, void *context)
{
    struct worker *worker = NEW(struct worker);

    *worker = (struct worker){.repeated_job = job, .done = done, .context = context};
    if (uv_async_init(uv_default_loop(), &worker->finished, on_finished) < 0 ||
        uv_thread_create(&worker->thread, work_repeatedly, worker) < 0)
        abort();
}
