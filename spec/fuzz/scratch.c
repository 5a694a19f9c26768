#include "scratch.h"

#include <ftw.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>

#include "base/memory.h"
#include "target.h"

static char folder[PATH_MAX];

int real_access(const char *path, int mode) __asm__("__real_access");
int confined_access(const char *path, int mode) __asm__("__wrap_access");

/* The XML reader asks this before it follows an include. Whatever path the fuzzer makes up, the
 * machine's own files then seem absent, and a finding replays anywhere. */
int confined_access(const char *path, int mode)
{
    char resolved[PATH_MAX];
    bool inside = realpath(path, resolved) && strncmp(resolved, folder, strlen(folder)) == 0;

    return inside ? real_access(path, mode) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_create(void)
{
    const char *parent = getenv("TMPDIR");
    char *pattern = text_format("%s/heddle-fuzz-XXXXXX", parent ? parent : "/tmp");

    if (!mkdtemp(pattern) || !realpath(pattern, folder))
        fail("cannot make a temporary folder");
    free(pattern);
    atexit(remove_folder);
    return folder;
}
