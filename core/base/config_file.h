/* config_file.h - reads the properties of one Hadoop configuration file and those it includes.
 * Which definition wins, and what variables stand for, is lua/heddle/config's business. */
#pragma once
#include <stdbool.h>

#include "base/error.h"

struct property {
    char *name;  /* as written */
    char *value; /* NULL where Hadoop ignores it: absent, or an empty element */
    char *file;
    int line;
    bool final;
    struct property *prev, *next;
};

/* Sets *properties to the list, in the file's order. Returns 0, or -1 with "file:line: cause". */
int config_file_read(const char *path, struct property **properties, struct error *err);
void config_file_free(struct property *properties);
