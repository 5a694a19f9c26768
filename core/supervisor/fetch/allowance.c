#include "supervisor/fetch/allowance.h"

#include <inttypes.h>

enum {
    MAX_ENTRIES = 100000
};

int allowance_take(struct allowance *allowance, int64_t bytes, struct error *err)
{
    if (bytes < 0 || bytes > (allowance->most_mb << 20) - allowance->bytes)
        return error_set(err, "it has more than heddle.agent.fetch-limit-mb, %" PRId64 " MB",
                         allowance->most_mb);
    allowance->bytes += bytes;
    if (++allowance->entries > MAX_ENTRIES)
        return error_set(err, "it has more than %d files and directories", MAX_ENTRIES);
    return 0;
}
