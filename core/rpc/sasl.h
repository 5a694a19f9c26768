/* sasl.h - DIGEST-MD5 as Hadoop uses it for tokens: the user name is the token's identifier and
 * the password its HMAC, both in base64. */
#pragma once
#include "rpc/tokens.h"

struct sasl;

/* Returns the key that signs such identifiers, or NULL if this one is not acceptable. */
typedef const struct secret *token_key_finder(void *context, ProtobufCBinaryData identifier);

struct sasl *sasl_server(token_key_finder *find_token_key, void *context);
struct sasl *sasl_client(const Wire__Token *token);
void sasl_destroy(struct sasl *sasl); /* accepts NULL */

enum sasl_outcome {
    SASL_FAILED,
    SASL_CONTINUE,
    SASL_DONE
};

/* `output` lasts until the next step. */
enum sasl_outcome sasl_step(struct sasl *sasl, ProtobufCBinaryData input,
                            ProtobufCBinaryData *output);

/* On a server that is done: the identifier that the client proved. */
ProtobufCBinaryData sasl_identifier(const struct sasl *sasl);
