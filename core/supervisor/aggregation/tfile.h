/* tfile.h - writes Hadoop's TFile: keys and values, unsorted and uncompressed, in one block.
 * A failure to write is left in the stream, for ferror. */
#pragma once
#include <stdint.h>
#include <stdio.h>

struct tfile {
    FILE *stream;
    char *first_key, *last_key;
    int64_t records;
};

void tfile_begin(struct tfile *tfile, FILE *stream);

/* A key is text, as Java's writeUTF has it. Its value is all that is added until it is ended. */
void tfile_add_key(struct tfile *tfile, const char *key);
void tfile_add_bytes(struct tfile *tfile, const void *bytes, size_t size);
void tfile_add_text(struct tfile *tfile, const char *text);
void tfile_end_value(struct tfile *tfile);

/* There must be a key by then. It does not close the stream. */
void tfile_end(struct tfile *tfile);
