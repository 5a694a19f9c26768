/* protection.h - what SASL does to a connection once its handshake is over: hadoop.rpc.protection.
 */
#pragma once
#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

/* They are bits of a mask, and GSSAPI's own. */
enum protection {
    PROTECTION_AUTHENTICATION = 1,
    PROTECTION_INTEGRITY = 2,
    PROTECTION_PRIVACY = 4,
};

#define PROTECTION_COMPLAINT "the two sides have no hadoop.rpc.protection in common"

/* Returns 0 for an empty mask. */
uint8_t protection_strongest(uint8_t mask);

/* Each returns what the caller frees, or NULL data if it fails. Zeroed, it stands for none. */
struct protector {
    ProtobufCBinaryData (*wrap)(void *context, ProtobufCBinaryData plain);
    ProtobufCBinaryData (*unwrap)(void *context, ProtobufCBinaryData wrapped);
    void *context;
};
