/* pattern.h - the regular expressions of Hadoop's settings. They are Java's, which PCRE reads
 * alike. */
#pragma once
#include <stdbool.h>

#include "base/error.h"

struct pattern;

/* With `is_whole`, it matches only all of a text. Returns NULL with err set. */
struct pattern *pattern_create(const char *expression, bool is_whole, struct error *err);
void pattern_destroy(struct pattern *pattern); /* accepts NULL */

bool pattern_matches(const struct pattern *pattern, const char *text);

/* Replaces the first match, or all; the replacement may have $1. The caller frees the result.
 * Returns NULL if that would be over 4 KB, or the replacement is malformed. */
char *pattern_replace(const struct pattern *pattern, const char *text, const char *replacement,
                      bool all);
