#include "net/loop.h"

#include <sys/resource.h>
#include <uv.h>

#include "base/memory.h"

static enum loop_signal pending;
static bool woken;

static void on_signal(uv_signal_t *handle, int number)
{
    (void)handle;
    if (pending != LOOP_STOP)
        pending = number == SIGHUP ? LOOP_RELOAD : LOOP_STOP;
}

/* libuv runs due timers and then sleeps, even if they made work for whoever called it. */
static void on_timers_run(uv_prepare_t *handle)
{
    if (woken)
        uv_stop(handle->loop);
}

void loop_wake(void)
{
    woken = true;
}

void loop_stop(void)
{
    pending = LOOP_STOP;
    loop_wake();
}

void loop_prepare(void)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP};
    static uv_signal_t handles[COUNT_OF(numbers)];
    static uv_prepare_t before_sleep;
    struct rlimit files;

    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        uv_signal_init(uv_default_loop(), &handles[i]);
        uv_signal_start(&handles[i], on_signal, numbers[i]);
    }
    uv_prepare_init(uv_default_loop(), &before_sleep);
    uv_prepare_start(&before_sleep, on_timers_run);
    signal(SIGPIPE, SIG_IGN);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

void loop_turn(bool wait)
{
    woken = false;
    uv_run(uv_default_loop(), wait ? UV_RUN_ONCE : UV_RUN_NOWAIT);
}

enum loop_signal loop_take_signal(void)
{
    enum loop_signal taken = pending;

    pending = LOOP_NO_SIGNAL;
    return taken;
}
