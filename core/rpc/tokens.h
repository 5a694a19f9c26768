/* tokens.h - Hadoop's tokens: an identifier, and its HMAC under a key of the manager's. */
#pragma once
#include <stdbool.h>

#include "rpc/secret.h"
#include "tokens.pb-c.h"

#define CLUSTER_KEY_COMPLAINT                                                                      \
    "the manager and the agent do not have the same key in heddle.cluster-key-file"

/* Returns false if the key is missing or too long. */
bool secret_from_wire(struct secret *secret, const Wire__MasterKey *key);

/* Points into the secret. */
Wire__MasterKey secret_to_wire(struct secret *secret);

void token_password(const struct secret *secret, ProtobufCBinaryData identifier,
                    uint8_t password[PASSWORD_SIZE]);

/* Borrows `kind` and `service`. Dispose of the result with token_free. */
Wire__Token token_sign(const struct secret *secret, const void *identifier, const char *kind,
                       const char *service);
void token_free(Wire__Token *token);

bool token_is_signed_by(const Wire__Token *token, const struct secret *secret);

/* What an agent and its manager prove the cluster key with. Dispose of it with token_free. */
Wire__Token cluster_token(const struct secret *cluster_key);
bool is_cluster_identifier(ProtobufCBinaryData identifier);
