/* watchdog.h - leaves a runaway Lua VM by force.
 * Debug hooks miss compiled loops and string matching, so a thread watches the clock and signals
 * the VM's thread. The handler charges the time to the account that is running, and jumps out once
 * that has had its budget. The VM must never be touched again afterwards. What
 * it mapped for machine code lies outside its arena, and is tracked here so that it can go too.
 * All VMs run on one thread, and a watched one never calls into another. */
#pragma once
#include <setjmp.h>
#include <stdint.h>

enum escape {
    ESCAPE_TIME = 1,
    ESCAPE_MEMORY,
    ESCAPE_STACK
};

struct watched {
    sigjmp_buf exit;        /* receives an enum escape */
    const int32_t *account; /* that is running */

    /* Of processor time in one call, so a busy machine stops nobody. A signal handler calls it. */
    int64_t (*budget_ms)(const struct watched *self);

    struct mapping *code;
    struct mapping *frames;
};

/* Set watched->exit first. These cost a few stores. */
void watchdog_enter(struct watched *watched);
void watchdog_leave(void);

_Noreturn void watchdog_escape(enum escape why);

/* Releases the VM's machine code. */
void watchdog_forget(struct watched *watched);
