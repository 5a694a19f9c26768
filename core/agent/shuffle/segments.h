/* segments.h - one reducer's share of some maps' output, as a stream: for each map a header, and
 * then a stretch of its file. It blocks. */
#pragma once
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct segments;

/* The maps are divided by commas. Returns NULL with err set. */
struct segments *segments_find(int home, const char *app, const char *maps, int32_t reducer,
                               struct error *err);
void segments_destroy(struct segments *segments);

uint64_t segments_size(const struct segments *segments);

/* Returns how many bytes there were: none at the end, or if a file has been cut short or is gone.
 */
ssize_t segments_read(struct segments *segments, char *block, size_t size);

/* The attempt at a map task that a container's command names, or NULL. The caller frees it. */
char *map_named_in(char *const *command, size_t count);
