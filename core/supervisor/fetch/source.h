/* source.h - getting one resource. Both run under the container's account (account_run), in a
 * directory that nothing else can reach. */
#pragma once
#include <stdbool.h>

#include "base/error.h"
#include "supervisor.pb-c.h"

#define SOURCE_CONTENT "content"

struct source {
    const Wire__LocalResource *resource;
    const Wire__Orders *orders;
    char version[128]; /* of a file on the node: it differs if the file does */
};

/* Sets the version of a file on the node, if the account may read it. */
int source_examine(void *source, struct error *err);

/* Makes SOURCE_CONTENT: the file, or a directory with the archive's contents. */
int source_fetch(void *source, struct error *err);

/* The caller frees it. */
char *source_name(const Wire__LocalResource *resource);

/* Whether it is to be read from this machine. */
bool source_is_on_node(const Wire__LocalResource *resource);
