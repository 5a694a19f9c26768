/* digest_layer.h - DIGEST-MD5's signing and sealing of messages (RFC 2831, 2.3 and 2.4). Of its
 * ciphers there is only 3DES, which is the strongest that Java has. */
#pragma once
#include "rpc/protection.h"

enum {
    MD5_SIZE = 16
};

struct digest_layer;

struct digest_layer *digest_layer_create(const uint8_t session_key[MD5_SIZE], bool is_client,
                                         bool encrypts);
void digest_layer_destroy(struct digest_layer *layer); /* accepts NULL */
struct protector digest_layer_protector(struct digest_layer *layer);

/* The MD5 of a key, which may be NULL, and then a text. */
void digest_hash(const uint8_t key[MD5_SIZE], const char *text, uint8_t hash[MD5_SIZE]);
