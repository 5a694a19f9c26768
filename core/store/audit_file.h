/* audit_file.h - a text file that is only ever appended to, and rotated to keep it bounded. */
#pragma once
#include <stddef.h>

#include "base/error.h"

/* Blocks. Adds all of the lines or none. Returns 0, or -1 with err set. */
int audit_file_append(const char *path, const char *lines, size_t size, struct error *err);
