/* source.h - getting one resource. Both run under the container's account (account_run), in a
 * directory that nothing else can reach. */
#pragma once
#include <stdbool.h>

#include "base/error.h"
#include "rpc/secret.h"
#include "supervisor.pb-c.h"

#define SOURCE_CONTENT "content"

enum {
    SOURCE_DIGEST_SIZE = 2 * SECRET_SIZE + 1
};

struct source {
    const Wire__LocalResource *resource;
    const Wire__Orders *orders;
    char version[SOURCE_DIGEST_SIZE]; /* of what is on the node: it differs if that does */
};

/* Sets the version of a file on the node, if the account may read it. */
int source_examine(void *source, struct error *err);

/* Makes SOURCE_CONTENT: a copy, or a directory with the archive's contents. */
int source_fetch(void *source, struct error *err);

bool source_is_archive(const struct source *source);

/* In hexadecimal. */
void source_digest(const char *text, size_t size, char digest[SOURCE_DIGEST_SIZE]);

/* The caller frees it. */
char *source_name(const Wire__LocalResource *resource);

/* Whether it is to be read from this machine. */
bool source_is_on_node(const Wire__LocalResource *resource);
