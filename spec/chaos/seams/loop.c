/* The clock, the event loop, timers, threads and processes. */
#include "net/loop.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <uv.h>

#include "base/clock.h"
#include "base/memory.h"
#include "manager/manager.h"
#include "net/worker.h"
#include "seams.h"

static int64_t now;
static bool would_sleep;

void seam_set_clock(int64_t time)
{
    now = time;
}

int64_t clock_now(void)
{
    return now;
}

int64_t clock_correction(void)
{
    return 0;
}

void loop_turn(bool wait)
{
    would_sleep = wait;
}

void loop_wake(void)
{
    would_sleep = false;
}

/* Where the manager would sleep it is told to stop, which hands control back to the simulation. */
enum loop_signal loop_take_signal(void)
{
    return would_sleep ? LOOP_STOP : LOOP_NO_SIGNAL;
}

void loop_stop(void)
{
    effect_post((struct effect){.kind = "exit"});
}

int __wrap_uv_timer_init(uv_loop_t *loop, uv_timer_t *timer)
{
    timer->loop = loop;
    return 0;
}

int __wrap_uv_timer_start(uv_timer_t *timer, uv_timer_cb callback, uint64_t delay_ms,
                          uint64_t repeat)
{
    (void)repeat;
    timer->timer_cb = callback;
    effect_post((struct effect){"timer", timer, .number = (int64_t)delay_ms});
    return 0;
}

void seam_fire_timer(void *timer)
{
    ((uv_timer_t *)timer)->timer_cb(timer);
}

void __wrap_uv_close(uv_handle_t *handle, uv_close_cb on_closed)
{
    on_closed(handle);
}

struct work {
    worker_step *job, *done;
    int64_t (*repeated_job)(void *context);
    void *context;
};

struct worker *worker_create(void)
{
    return NULL;
}

void worker_run(struct worker *worker, worker_step *job, worker_step *done, void *context)
{
    struct work *work = NEW(struct work);

    (void)worker;
    *work = (struct work){job, done, .context = context};
    effect_post((struct effect){"work", .subject = work});
}

bool worker_run_once(worker_step *job, worker_step *done, void *context)
{
    worker_run(NULL, job, done, context);
    return true;
}

void seam_do_work(void *subject)
{
    const struct work *work = subject;

    work->job(work->context);
}

void seam_finish_work(void *subject)
{
    const struct work *work = subject;

    work->done(work->context);
    free(subject);
}

void worker_repeat(int64_t (*job)(void *context), worker_step *done, void *context)
{
    struct work *work = NEW(struct work);

    *work = (struct work){.repeated_job = job, .done = done, .context = context};
    effect_post((struct effect){"repeat", .subject = work});
}

int64_t seam_repeat_work(void *subject)
{
    const struct work *work = subject;
    int64_t rest_ms = work->repeated_job(work->context);

    if (work->done)
        work->done(work->context);
    return rest_ms;
}

static void do_request(void *request)
{
    ((uv_work_t *)request)->work_cb(request);
}

static void finish_request(void *request)
{
    ((uv_work_t *)request)->after_work_cb(request, 0);
}

int __wrap_uv_queue_work(uv_loop_t *loop, uv_work_t *request, uv_work_cb job, uv_after_work_cb done)
{
    (void)loop;
    request->work_cb = job;
    request->after_work_cb = done;
    worker_run(NULL, do_request, finish_request, request);
    return 0;
}

int manager_fork(struct manager *manager, int spool, int64_t ticket)
{
    (void)manager;
    (void)spool;
    (void)ticket;
    return -1;
}

long __real_syscall(long number, void *first, size_t second, long third);

/* LuaJIT asks for random bytes, and the order of `pairs` follows from them. */
long __wrap_syscall(long number, void *first, size_t second, long third)
{
    if (number != SYS_getrandom)
        return __real_syscall(number, first, second, third);
    memset(first, 0x5a, second);
    return (long)second;
}
