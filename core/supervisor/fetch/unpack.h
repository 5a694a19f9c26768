/* unpack.h - tar and zip archives, compressed or not. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Whether a path is absolute, or has ".." in it. */
bool path_escapes(const char *path);

/* Makes the directory, and moves into it. Given a pattern, it unpacks only the names that match.
 * Returns 0, or -1 with err set. */
int unpack_archive(int fd, const char *directory, const char *pattern, int64_t most_mb,
                   struct error *err);
