/* sandbox.h - a disposable Lua VM with a cap on its live data and on the time of each call.
 * A call that breaks a cap, or raises an error, ends the VM: later calls do nothing, and the
 * owner builds another. Only numbers and serialized plain data cross in or out. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct sandbox;

struct sandbox_limits {
    int memory_mb;
    int call_ms;
    bool outlasts_forks; /* what a forked process does to the VM stays done */
};

/* `module` is a trusted embedded module that returns a table of functions: `serve`, and those
 * named in `entries`, a list that ends with NULL or is NULL. Returns NULL with err set. */
struct sandbox *sandbox_create(const char *module, const char *const *entries,
                               const struct sandbox_limits *limits, struct error *err);
void sandbox_destroy(struct sandbox *sandbox);

struct allowance {
    int64_t bytes, milliseconds;
};

/* Those who share a VM, such as scripts. The limits hold for each of them separately. */
struct sandbox_accounts {
    int32_t running; /* the VM writes it; once the VM has ended, this is the one at fault */

    /* What an account may have beyond the limits. A signal handler may call it. */
    struct allowance (*extra)(const struct sandbox_accounts *self, int32_t account);
};

/* They have to last as long as the sandbox. Without them, it has a single account. */
void sandbox_use_accounts(struct sandbox *sandbox, struct sandbox_accounts *accounts);

/* Calls entries[entry] with the first `arguments` numbers, and puts its results in their place.
 * Returns false, with the numbers untouched, if the VM has ended. */
bool sandbox_call(struct sandbox *sandbox, int entry, double *numbers, int arguments, int results);

/* Calls serve(address, size). The reply lasts until the next call; NULL if the VM has ended. */
const char *sandbox_ask(struct sandbox *sandbox, const char *message, size_t size,
                        size_t *reply_size);

/* Why the VM ended, or NULL while it lives. */
const char *sandbox_failure(const struct sandbox *sandbox);
