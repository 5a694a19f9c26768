#include "supervisor/aggregation/tfile.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    LEAST_IN_ONE_BYTE = -32,
    EIGHT_BYTES_FOLLOW = -121,
    LENGTH_SIZE = 2, /* before a text */
};

static const uint8_t MAGIC[] = {0xd1, 0x11, 0xd3, 0x68, 0x91, 0xb5, 0xd7, 0xb6,
                                0x39, 0xdf, 0x41, 0x40, 0x92, 0xba, 0xe1, 0x50};
static const uint8_t VERSION[] = {0, 1, 0, 0};

#define NO_COMPRESSION "none"

static void put_long(FILE *stream, int64_t number)
{
    uint64_t bytes = htobe64((uint64_t)number);

    fwrite(&bytes, sizeof bytes, 1, stream);
}

/* The format has lengths in between, which a writer need not use. */
static void put_number(FILE *stream, int64_t number)
{
    if (number >= LEAST_IN_ONE_BYTE && number <= INT8_MAX) {
        fputc((int)number, stream);
    } else {
        fputc(EIGHT_BYTES_FOLLOW, stream);
        put_long(stream, number);
    }
}

static void put_field(FILE *stream, const char *bytes, size_t size)
{
    put_number(stream, (int64_t)size);
    fwrite(bytes, 1, size, stream);
}

static void put_name(FILE *stream, const char *name)
{
    put_field(stream, name, strlen(name));
}

static void put_text(FILE *stream, const char *text)
{
    uint16_t length = htobe16((uint16_t)strlen(text));

    fwrite(&length, sizeof length, 1, stream);
    fputs(text, stream);
}

static void put_key(FILE *stream, const char *key)
{
    put_number(stream, LENGTH_SIZE + (int64_t)strlen(key));
    put_text(stream, key);
}

/* Its size is given twice: compressed, and not. */
static void put_region(FILE *stream, off_t from, off_t to)
{
    put_number(stream, from);
    put_number(stream, to - from);
    put_number(stream, to - from);
}

void tfile_begin(struct tfile *tfile, FILE *stream)
{
    *tfile = (struct tfile){.stream = stream};
    fwrite(MAGIC, sizeof MAGIC, 1, stream);
}

void tfile_add_key(struct tfile *tfile, const char *key)
{
    if (tfile->records++ == 0)
        tfile->first_key = text_copy(key);
    free(tfile->last_key);
    tfile->last_key = text_copy(key);
    put_key(tfile->stream, key);
}

/* A value is in chunks, whose sizes are negative until the last. */
void tfile_add_bytes(struct tfile *tfile, const void *bytes, size_t size)
{
    if (size > 0) {
        put_number(tfile->stream, -(int64_t)size);
        fwrite(bytes, 1, size, tfile->stream);
    }
}

void tfile_add_text(struct tfile *tfile, const char *text)
{
    put_number(tfile->stream, -(LENGTH_SIZE + (int64_t)strlen(text)));
    put_text(tfile->stream, text);
}

void tfile_end_value(struct tfile *tfile)
{
    put_number(tfile->stream, 0);
}

/* A negative count is left out. */
static void put_index_entry(FILE *stream, const char *key, int64_t count)
{
    char *bytes = NULL;
    size_t size;
    FILE *entry = open_memstream(&bytes, &size);

    put_key(entry, key);
    if (count >= 0)
        put_number(entry, count);
    fclose(entry);
    put_field(stream, bytes, size);
    free(bytes);
}

/* Three blocks describe the data, and a last index says where they are. */
void tfile_end(struct tfile *tfile)
{
    static const char *const NAMES[] = {"data:TFile.meta", "data:TFile.index", "data:BCFile.index"};
    FILE *stream = tfile->stream;
    off_t starts[COUNT_OF(NAMES) + 1] = {ftello(stream)};

    fwrite(VERSION, sizeof VERSION, 1, stream);
    put_number(stream, tfile->records);
    put_name(stream, ""); /* of what sorts the keys */
    starts[1] = ftello(stream);
    put_index_entry(stream, tfile->first_key, -1);
    put_index_entry(stream, tfile->last_key, tfile->records);
    starts[2] = ftello(stream);
    put_name(stream, NO_COMPRESSION);
    put_number(stream, 1);
    put_region(stream, sizeof MAGIC, starts[0]);
    starts[3] = ftello(stream);
    put_number(stream, COUNT_OF(NAMES));
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        put_name(stream, NAMES[i]);
        put_name(stream, NO_COMPRESSION);
        put_region(stream, starts[i], starts[i + 1]);
    }
    put_long(stream, starts[3]);
    fwrite(VERSION, sizeof VERSION, 1, stream);
    fwrite(MAGIC, sizeof MAGIC, 1, stream);
    free(tfile->first_key);
    free(tfile->last_key);
}
