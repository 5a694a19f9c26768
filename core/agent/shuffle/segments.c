#include "agent/shuffle/segments.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "rpc/writable.h"
#include "supervisor/app_records.h"

enum {
    MAX_MAPS = 500, /* a reducer asks for 20 at a time, and 1000 would not fit in a URL */
    MAX_MAP_NAME = 100,
    MAX_HEADER_SIZE = MAX_MAP_NAME + 4 * WRITABLE_NUMBER_SIZE,
};

#define MAP_PREFIX "attempt_"
#define MAP_CHARACTERS MAP_PREFIX "0123456789"

/* An index has one of these for each reducer, and then a checksum. We read only the one, so it is
 * checked against the file's size; the reducer checks the segment's own checksum. */
struct index_entry {
    uint64_t offset, unpacked_size, size;
};

struct segment {
    const char *map;
    uint8_t header[MAX_HEADER_SIZE];
    size_t header_size;
    struct index_entry place;
};

struct segments {
    int home;
    char *app, *maps;
    struct segment *list;
    size_t count, current;
    uint64_t sent; /* of the current one, with its header */
    int file;      /* likewise, or -1 */
};

/* Returns 0 unless the text starts with the name of an attempt at a task, MapReduce's or Tez's. */
static size_t map_name_length(const char *text)
{
    size_t length = strspn(text, MAP_CHARACTERS);
    bool is_map = length <= MAX_MAP_NAME && strncmp(text, MAP_PREFIX, strlen(MAP_PREFIX)) == 0;

    return is_map ? length : 0;
}

/* It is the last such word: the options before it are the user's, and may mention others. */
char *map_named_in(char *const *command, size_t count)
{
    const char *last = NULL;

    for (size_t i = 0; i < count; i++) {
        for (const char *at = command[i]; (at = strstr(at, " " MAP_PREFIX)); at++)
            last = at + 1;
    }

    size_t length = last ? map_name_length(last) : 0;

    return length > 0 && memmem(last, length, "_m_", strlen("_m_")) ? memory_copy(last, length)
                                                                    : NULL;
}

static int open_output(const struct segments *segments, const char *map, const char *name)
{
    int directory = app_record_open_output(segments->home, segments->app, map);

    if (directory < 0)
        return -1;

    char *path = text_format("output/%s/%s", map, name);
    int fd = file_open_owners(directory, path);

    close(directory);
    free(path);
    return fd;
}

static int locate(const struct segments *segments, struct segment *segment, int32_t reducer,
                  struct error *err)
{
    struct index_entry entry, *place = &segment->place;
    struct stat status;
    int index = open_output(segments, segment->map, "file.out.index");
    int file = index < 0 ? -1 : open_output(segments, segment->map, "file.out");
    int result = 0;

    if (file < 0 || fstat(file, &status) < 0) {
        result = error_set(err, "%s has no output here: %s", segment->map, strerror(errno));
    } else if (pread(index, &entry, sizeof entry, (off_t)sizeof entry * reducer) != sizeof entry) {
        result = error_set(err, "%s has no output for reducer %d", segment->map, reducer);
    } else {
        uint64_t size = (uint64_t)status.st_size;

        *place = (struct index_entry){be64toh(entry.offset), be64toh(entry.unpacked_size),
                                      be64toh(entry.size)};
        if (place->offset > size || place->size > size - place->offset ||
            place->unpacked_size > INT64_MAX)
            result = error_set(err, "the index of %s is damaged", segment->map);
    }
    if (index >= 0)
        close(index);
    if (file >= 0)
        close(file);
    return result;
}

static void write_header(struct segment *segment, int32_t reducer)
{
    size_t length = strlen(segment->map);
    uint8_t *at = segment->header;

    at += writable_put_number(at, (int64_t)length);
    at = mempcpy(at, segment->map, length);
    at += writable_put_number(at, (int64_t)segment->place.size);
    at += writable_put_number(at, (int64_t)segment->place.unpacked_size);
    at += writable_put_number(at, reducer);
    segment->header_size = (size_t)(at - segment->header);
}

static int add(struct segments *segments, const char *map, int32_t reducer, struct error *err)
{
    if (segments->count == MAX_MAPS)
        return error_set(err, "a request may name at most %d maps", MAX_MAPS);
    if (!*map || map_name_length(map) != strlen(map))
        return error_set(err, "that is not the name of a map");
    segments->list = memory_resize(segments->list, (segments->count + 1) * sizeof *segments->list);

    struct segment *segment = &segments->list[segments->count++];

    *segment = (struct segment){.map = map};
    if (locate(segments, segment, reducer, err) < 0)
        return -1;
    write_header(segment, reducer);
    return 0;
}

struct segments *segments_find(int home, const char *app, const char *maps, int32_t reducer,
                               struct error *err)
{
    struct segments *segments = NEW(struct segments);

    *segments = (struct segments){home, text_copy(app), text_copy(maps), .file = -1};
    for (char *rest = segments->maps; rest;) {
        if (add(segments, strsep(&rest, ","), reducer, err) < 0) {
            segments_destroy(segments);
            return NULL;
        }
    }
    return segments;
}

void segments_destroy(struct segments *segments)
{
    if (segments->file >= 0)
        close(segments->file);
    free(segments->app);
    free(segments->maps);
    free(segments->list);
    free(segments);
}

uint64_t segments_size(const struct segments *segments)
{
    uint64_t size = 0;

    for (size_t i = 0; i < segments->count; i++)
        size += segments->list[i].header_size + segments->list[i].place.size;
    return size;
}

static void advance(struct segments *segments, size_t count)
{
    const struct segment *segment = &segments->list[segments->current];

    segments->sent += count;
    if (segments->sent < segment->header_size + segment->place.size)
        return;
    if (segments->file >= 0)
        close(segments->file);
    segments->file = -1;
    segments->sent = 0;
    segments->current++;
}

ssize_t segments_read(struct segments *segments, char *block, size_t size)
{
    if (segments->current == segments->count)
        return 0;

    const struct segment *segment = &segments->list[segments->current];
    bool is_in_header = segments->sent < segment->header_size;
    uint64_t left =
        segment->header_size + (is_in_header ? 0 : segment->place.size) - segments->sent;
    ssize_t count = (ssize_t)(left < size ? left : size);

    if (is_in_header) {
        memcpy(block, segment->header + segments->sent, (size_t)count);
    } else {
        uint64_t offset = segment->place.offset + segments->sent - segment->header_size;

        if (segments->file < 0)
            segments->file = open_output(segments, segment->map, "file.out");
        count = segments->file < 0 ? 0 : pread(segments->file, block, (size_t)count, (off_t)offset);
    }
    if (count <= 0)
        return 0;
    advance(segments, (size_t)count);
    return count;
}
