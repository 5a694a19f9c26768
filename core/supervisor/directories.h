/* directories.h - a container's directories and logs, which are for its account alone. */
#pragma once
#include "supervisor/account.h"

struct directories {
    int work; /* the first; it is not the account's until directories_hand_over */
    int logs, output, errors;
    size_t made; /* how many of the orders' */
};

/* Both return 0, or -1 with err set. */
int directories_create(struct directories *directories, const Wire__Orders *orders,
                       const struct account *account, struct error *err);
int directories_hand_over(const struct directories *directories, const struct account *account,
                          struct error *err);

/* Removes all but the logs, and dates those. */
void directories_remove(const struct directories *directories, const Wire__Orders *orders);
