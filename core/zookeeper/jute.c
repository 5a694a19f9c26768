#include "zookeeper/jute.h"

#include <endian.h>
#include <string.h>

#include "base/memory.h"

void jute_put_raw(struct jute_writer *writer, const void *bytes, size_t size)
{
    if (size == 0)
        return;
    if (writer->size + size > writer->capacity) {
        writer->capacity = 2 * writer->size + size;
        writer->bytes = memory_resize(writer->bytes, writer->capacity);
    }
    memcpy(writer->bytes + writer->size, bytes, size);
    writer->size += size;
}

void jute_put_bool(struct jute_writer *writer, bool value)
{
    jute_put_raw(writer, &(uint8_t){value}, 1);
}

void jute_put_int(struct jute_writer *writer, int32_t value)
{
    jute_put_raw(writer, &(uint32_t){htobe32((uint32_t)value)}, sizeof value);
}

void jute_put_long(struct jute_writer *writer, int64_t value)
{
    jute_put_raw(writer, &(uint64_t){htobe64((uint64_t)value)}, sizeof value);
}

void jute_put_bytes(struct jute_writer *writer, const void *bytes, size_t size)
{
    jute_put_int(writer, bytes ? (int32_t)size : -1);
    if (bytes)
        jute_put_raw(writer, bytes, size);
}

void jute_put_text(struct jute_writer *writer, const char *text)
{
    jute_put_bytes(writer, text, strlen(text));
}

static const char *take(struct jute_reader *reader, size_t size)
{
    const char *start = reader->bytes;

    if (size > reader->left) {
        *reader = (struct jute_reader){.is_short = true};
        return NULL;
    }
    reader->bytes += size;
    reader->left -= size;
    return start;
}

bool jute_get_bool(struct jute_reader *reader)
{
    const char *byte = take(reader, 1);

    return byte && *byte;
}

int32_t jute_get_int(struct jute_reader *reader)
{
    uint32_t value = 0;
    const char *bytes = take(reader, sizeof value);

    if (bytes)
        memcpy(&value, bytes, sizeof value);
    return (int32_t)be32toh(value);
}

int64_t jute_get_long(struct jute_reader *reader)
{
    uint64_t high = (uint32_t)jute_get_int(reader);

    return (int64_t)(high << 32 | (uint32_t)jute_get_int(reader));
}

const char *jute_get_bytes(struct jute_reader *reader, size_t *size)
{
    int32_t length = jute_get_int(reader);
    const char *bytes = length < 0 || reader->is_short ? NULL : take(reader, (size_t)length);

    *size = bytes ? (size_t)length : 0;
    return bytes;
}
