/* jute.h - ZooKeeper's encoding: big-endian numbers, and bytes after their length. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* It starts as zeros, and its owner frees the bytes. */
struct jute_writer {
    char *bytes;
    size_t size, capacity;
};

void jute_put_raw(struct jute_writer *writer, const void *bytes, size_t size);
void jute_put_bool(struct jute_writer *writer, bool value);
void jute_put_int(struct jute_writer *writer, int32_t value);
void jute_put_long(struct jute_writer *writer, int64_t value);

/* NULL is told from empty. */
void jute_put_bytes(struct jute_writer *writer, const void *bytes, size_t size);
void jute_put_text(struct jute_writer *writer, const char *text);

/* Reading past the end gives zeros, so one look at `is_short` checks a whole message. */
struct jute_reader {
    const char *bytes;
    size_t left;
    bool is_short;
};

bool jute_get_bool(struct jute_reader *reader);
int32_t jute_get_int(struct jute_reader *reader);
int64_t jute_get_long(struct jute_reader *reader);

/* Points into the message, or is NULL. */
const char *jute_get_bytes(struct jute_reader *reader, size_t *size);
