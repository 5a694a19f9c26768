/* message.h - protocol buffers as bytes, and back. */
#pragma once
#include <protobuf-c/protobuf-c.h>

/* Returns NULL if the bytes are malformed, or would take more than 128 MB: two bytes can stand for
 * a message of a hundred. */
void *message_unpack(const ProtobufCMessageDescriptor *type, const void *bytes, size_t size);

/* Only for what message_unpack returned. Accepts NULL. */
void message_free(void *message);

/* The caller frees the bytes. */
ProtobufCBinaryData message_pack(const void *message);
