/* fetch.h - puts a container's files and archives in its directory, by way of the cache. */
#pragma once
#include "supervisor/account.h"

/* It blocks, changes directory and leaves files open, so it is for a process of its own. Nobody
 * else may be able to reach `work` yet. Returns 0, or -1 with err set. */
int fetch_resources(const Wire__Orders *orders, const struct account *account, int work,
                    struct error *err);
