/* sasl.h - DIGEST-MD5 (RFC 2831) as Hadoop uses it for tokens: the user name is the token's
 * identifier and the password its HMAC, both in base64. */
#pragma once
#include "rpc/protection.h"
#include "rpc/tokens.h"

struct sasl;

/* Returns the key that signs such identifiers, or NULL if this one is not acceptable. */
typedef const struct secret *token_key_finder(void *context, ProtobufCBinaryData identifier);

/* `protections` is a mask of those that it may settle on; 0 is authentication alone. */
struct sasl *sasl_server(token_key_finder *find_token_key, void *context, uint8_t protections);
struct sasl *sasl_client(const Wire__Token *token, uint8_t protections);
void sasl_destroy(struct sasl *sasl); /* accepts NULL */

enum sasl_outcome {
    SASL_FAILED,
    SASL_UNPROTECTED, /* the two have no protection in common */
    SASL_CONTINUE,
    SASL_DONE
};

/* `output` lasts until the next step. */
enum sasl_outcome sasl_step(struct sasl *sasl, ProtobufCBinaryData input,
                            ProtobufCBinaryData *output);

/* On a server that is done: the identifier that the client proved. */
ProtobufCBinaryData sasl_identifier(const struct sasl *sasl);

/* Once it is done. It lasts as long as the conversation. */
struct protector sasl_protector(const struct sasl *sasl);
