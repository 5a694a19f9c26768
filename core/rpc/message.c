#include "rpc/message.h"

#include <stdlib.h>

#include "base/memory.h"

enum {
    MAX_UNPACKED_SIZE = 128 * 1024 * 1024,
    BLOCK_OVERHEAD = 24, /* malloc's, about */
};

static void *allocate_within_limit(void *context, size_t size)
{
    size_t *used = context;

    *used += size + BLOCK_OVERHEAD;
    return *used <= MAX_UNPACKED_SIZE ? malloc(size) : NULL;
}

static void release(void *context, void *block)
{
    (void)context;
    free(block);
}

void *message_unpack(const ProtobufCMessageDescriptor *type, const void *bytes, size_t size)
{
    size_t used = 0;
    ProtobufCAllocator allocator = {allocate_within_limit, release, &used};

    return protobuf_c_message_unpack(type, &allocator, size, bytes);
}

void message_free(void *message)
{
    protobuf_c_message_free_unpacked(message, NULL);
}

ProtobufCBinaryData message_pack(const void *message)
{
    ProtobufCBinaryData packed = {.len = protobuf_c_message_get_packed_size(message)};

    packed.data = memory_resize(NULL, packed.len);
    protobuf_c_message_pack(message, packed.data);
    return packed;
}
