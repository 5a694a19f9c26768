/* protobuf.h - what lua/heddle/hadoop/protobuf.lua needs beyond protobuf-c's own interface. */
#pragma once
#include <protobuf-c/protobuf-c.h>

#include "engine/engine.h"

/* Finds a message type by its C name, such as "app_report". Returns NULL if there is none. */
const ProtobufCMessageDescriptor *protobuf_type(const char *name);

/* rpc/records.h's resource_from_wire, for a message that Lua has built. */
int protobuf_read_resource(struct resources *resources, const ProtobufCMessage *message,
                           const struct engine *engine, struct error *err);
