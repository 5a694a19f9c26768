/* account.h - the Unix account that a container runs under. */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "supervisor.pb-c.h"

struct account {
    uid_t uid;
    gid_t gid;
    char *name; /* NULL if it is this process's own, and no other is to be had */
};

/* The user's own, if there is one and it may be used. */
struct account account_of(const char *user, bool allow_root);

/* Gives it a file within a directory, or with "" the directory itself. Follows no link. */
bool account_give(const struct account *account, int directory, const char *name);

/* For good. From then on, the process dies with its parent. */
bool account_become(const struct account *account);

/* Runs `job` in a process of the account's, in a directory, with no file open. What the job writes
 * to `shared` comes back. Returns 0, or -1 with err set. */
typedef int account_job(void *shared, struct error *err);
int account_run(const struct account *account, int directory, account_job *job, void *shared,
                size_t size, struct error *err);
