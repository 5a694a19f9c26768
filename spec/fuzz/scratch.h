/* scratch.h - a temporary folder for parsers that read files. */
#pragma once

/* Returns its path. It is removed when the process exits normally. Call this once. */
const char *scratch_create(void);
