#include "bindings/protobuf.h"

#include <dlfcn.h>

#include "base/memory.h"
#include "rpc/records.h"

const ProtobufCMessageDescriptor *protobuf_type(const char *name)
{
    char *symbol = text_format("wire__%s__descriptor", name);
    const ProtobufCMessageDescriptor *type = dlsym(RTLD_DEFAULT, symbol);

    free(symbol);
    return type;
}

int protobuf_read_resource(struct resources *resources, const ProtobufCMessage *message,
                           const struct engine *engine, struct error *err)
{
    return resource_from_wire(resources, (const Wire__Resource *)message, &engine->settings, err);
}
