#include "bindings/watchdog.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <utlist.h>

#include "base/memory.h"
#include "bindings/arena.h"

enum {
    /* Not a real-time signal: those queue, and would pile up while the thread waits for a core. */
    OVERDUE_SIGNAL = SIGVTALRM,
    CHECK_EVERY_US = 50000,
    SAMPLE_EVERY_US = 10000, /* during a long call */
    SIGNAL_EVERY_US = 200,   /* a signal that lands in a shared library has to be sent again */
    SIGNAL_STACK_SIZE = 256 * 1024,
    STACK_FAULT_RANGE = 64 * 1024,
};

#if defined(__x86_64__)
#define PROGRAM_COUNTER(context) ((uintptr_t)(context)->uc_mcontext.gregs[REG_RIP])
#define STACK_POINTER(context) ((uintptr_t)(context)->uc_mcontext.gregs[REG_RSP])
#else
#define PROGRAM_COUNTER(context) ((uintptr_t)(context)->uc_mcontext.pc)
#define STACK_POINTER(context) ((uintptr_t)(context)->uc_mcontext.sp)
#endif

struct mapping {
    void *start;
    size_t size;
    struct mapping *next;
};

static struct watched *volatile current;
static volatile sig_atomic_t keeping_records;
static atomic_uint call_number; /* odd during a call */
static atomic_uint long_call, overdue_call;
static atomic_llong sampled_at;
static int64_t spent_ms[MAX_ACCOUNTS]; /* in the long call */
static bool has_watcher;
static pthread_t vm_thread;
static clockid_t vm_clock;
static struct sigaction earlier_fault_action;

/* The linker supplies these names, and sends LuaJIT's calls to the __wrap_ functions below. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
extern char __executable_start[], etext[];
void *__real_mmap64(void *hint, size_t size, int protection, int flags, int fd, off64_t offset);
int __real_munmap(void *start, size_t size);
void __real___register_frame(void *frame);
void __real___deregister_frame(void *frame);

static void record(struct mapping **list, void *start, size_t size)
{
    struct mapping *mapping = NEW(struct mapping);

    mapping->start = start;
    mapping->size = size;
    LL_PREPEND(*list, mapping);
}

static void strike(struct mapping **list, const void *start)
{
    struct mapping *mapping;

    LL_SEARCH_SCALAR(*list, mapping, start, start);
    if (mapping)
        LL_DELETE(*list, mapping);
    free(mapping);
}

void *__wrap_mmap64(void *hint, size_t size, int protection, int flags, int fd, off64_t offset)
{
    keeping_records = true;
    void *start = __real_mmap64(hint, size, protection, flags, fd, offset);
    if (current && start != MAP_FAILED)
        record(&current->code, start, size);
    keeping_records = false;
    return start;
}

int __wrap_munmap(void *start, size_t size)
{
    keeping_records = true;
    if (current)
        strike(&current->code, start);
    int result = __real_munmap(start, size);
    keeping_records = false;
    return result;
}

void __wrap___register_frame(void *frame)
{
    keeping_records = true;
    if (current)
        record(&current->frames, frame, 0);
    __real___register_frame(frame);
    keeping_records = false;
}

void __wrap___deregister_frame(void *frame)
{
    keeping_records = true;
    if (current)
        strike(&current->frames, frame);
    __real___deregister_frame(frame);
    keeping_records = false;
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* Frames go first: one left pointing at unmapped code crashes the next error in any VM. */
void watchdog_forget(struct watched *watched)
{
    while (watched->frames) {
        __real___deregister_frame(watched->frames->start);
        strike(&watched->frames, watched->frames->start);
    }
    while (watched->code) {
        __real_munmap(watched->code->start, watched->code->size);
        strike(&watched->code, watched->code->start);
    }
}

static sigset_t our_signals(void)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, OVERDUE_SIGNAL);
    sigaddset(&signals, SIGSEGV);
    return signals;
}

/* A handler blocks our signals. Unblocking them here spares every sigsetjmp a system call. */
void watchdog_escape(enum escape why)
{
    struct watched *watched = current;
    sigset_t signals = our_signals();

    watchdog_leave();
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    siglongjmp(watched->exit, (int)why);
}

/* A shared library may hold a lock that nobody would release. */
static bool may_jump_from(uintptr_t address)
{
    const struct mapping *code;

    if (address >= (uintptr_t)__executable_start && address < (uintptr_t)etext)
        return true;
    LL_FOREACH (current->code, code) {
        if (address - (uintptr_t)code->start < code->size)
            return true;
    }
    return false;
}

static int64_t processor_ms(void)
{
    struct timespec time;

    clock_gettime(vm_clock, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static void on_overdue(int signal, siginfo_t *info, void *context)
{
    static unsigned sampled_call;

    (void)signal;
    (void)info;
    if (!current || call_number != long_call)
        return;
    if (sampled_call != call_number)
        memset(spent_ms, 0, sizeof spent_ms);
    sampled_call = call_number;

    int64_t now = processor_ms();
    int64_t *spent = &spent_ms[*current->account];

    *spent += now - atomic_exchange(&sampled_at, now);
    if (*spent < current->budget_ms(current))
        return;
    overdue_call = call_number;
    if (!keeping_records && may_jump_from(PROGRAM_COUNTER((ucontext_t *)context)))
        watchdog_escape(ESCAPE_TIME);
}

/* Recursion through gsub or coroutines overflows the C stack. Any other fault is a crash, which
 * happens again, under the earlier handler, when this returns. */
static void on_fault(int signal, siginfo_t *info, void *context)
{
    uintptr_t distance = (uintptr_t)info->si_addr - STACK_POINTER((ucontext_t *)context);

    if (current && distance + STACK_FAULT_RANGE < 2 * (uintptr_t)STACK_FAULT_RANGE)
        watchdog_escape(ESCAPE_STACK);
    sigaction(signal, &earlier_fault_action, NULL);
}

static void *watch(void *unused)
{
    unsigned seen = 0;

    for (;;) {
        unsigned call = call_number;
        long pause_us = CHECK_EVERY_US;

        if (call != seen) {
            seen = call;
            sampled_at = processor_ms();
        } else if (call % 2 == 1) {
            long_call = call;
            pthread_kill(vm_thread, OVERDUE_SIGNAL);
            pause_us = overdue_call == call ? SIGNAL_EVERY_US : SAMPLE_EVERY_US;
        }
        nanosleep(&(struct timespec){.tv_nsec = pause_us * 1000}, NULL);
    }
    return unused;
}

static void forget_watcher(void)
{
    has_watcher = false;
}

static void catch_signals(void)
{
    static char signal_stack[SIGNAL_STACK_SIZE];
    struct sigaction action = {.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART,
                               .sa_mask = our_signals()};

    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
    action.sa_sigaction = on_overdue;
    sigaction(OVERDUE_SIGNAL, &action, NULL);
    action.sa_sigaction = on_fault;
    sigaction(SIGSEGV, &action, &earlier_fault_action);
    pthread_atfork(NULL, NULL, forget_watcher); /* a forked process has no other thread */
}

static void start_watcher(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_t watcher;

    pthread_once(&once, catch_signals);
    vm_thread = pthread_self();
    pthread_getcpuclockid(vm_thread, &vm_clock);
    if (pthread_create(&watcher, NULL, watch, NULL) != 0)
        abort();
    pthread_detach(watcher);
    has_watcher = true;
}

/* Only the VMs' thread writes the number, so it needs no locked instruction. */
static void count(void)
{
    unsigned number = atomic_load_explicit(&call_number, memory_order_relaxed);

    atomic_store_explicit(&call_number, number + 1, memory_order_release);
}

void watchdog_enter(struct watched *watched)
{
    if (!has_watcher)
        start_watcher();
    count();
    current = watched;
}

void watchdog_leave(void)
{
    current = NULL;
    count();
}
