#include "rpc/secret.h"

#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>

void secret_generate(struct secret *secret)
{
    secret->size = SECRET_SIZE;
    if (RAND_bytes(secret->bytes, SECRET_SIZE) != 1 ||
        RAND_bytes((uint8_t *)&secret->id, sizeof secret->id) != 1)
        abort();
}

void secret_from_text(struct secret *secret, const char *text, size_t size)
{
    *secret = (struct secret){.size = SECRET_SIZE};
    SHA256((const uint8_t *)text, size, secret->bytes);
}

struct secret secret_of_period(const struct secret *first, int32_t period)
{
    struct secret later = *first;
    char label[32];

    if (period == 0)
        return later;
    later.id = (int32_t)((uint32_t)first->id + (uint32_t)period);
    snprintf(label, sizeof label, "key of period %d", period);
    if (!HMAC(EVP_sha256(), first->bytes, (int)first->size, (uint8_t *)label, strlen(label),
              later.bytes, NULL))
        abort();
    return later;
}

/* Each secret has a random id, and so a pad of its own. */
void secret_mask(struct secret *secret, const struct secret *key)
{
    uint8_t pad[SHA256_DIGEST_LENGTH];
    char label[32];

    snprintf(label, sizeof label, "mask of key %d", secret->id);
    if (!HMAC(EVP_sha256(), key->bytes, (int)key->size, (uint8_t *)label, strlen(label), pad, NULL))
        abort();
    for (size_t i = 0; i < secret->size; i++)
        secret->bytes[i] ^= pad[i];
}
