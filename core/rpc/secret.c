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

struct secret secret_for(const struct secret *first, const char *purpose)
{
    struct secret derived = *first;

    if (!HMAC(EVP_sha256(), first->bytes, (int)first->size, (const uint8_t *)purpose,
              strlen(purpose), derived.bytes, NULL))
        abort();
    return derived;
}

struct secret secret_of_period(const struct secret *first, int32_t period)
{
    char purpose[32];

    if (period == 0)
        return *first;
    snprintf(purpose, sizeof purpose, "key of period %d", period);

    struct secret later = secret_for(first, purpose);

    later.id = (int32_t)((uint32_t)first->id + (uint32_t)period);
    return later;
}

/* Each secret has a random id, and so a pad of its own. */
void secret_mask(struct secret *secret, const struct secret *key)
{
    char purpose[32];

    snprintf(purpose, sizeof purpose, "mask of key %d", secret->id);

    struct secret pad = secret_for(key, purpose);

    for (size_t i = 0; i < secret->size; i++)
        secret->bytes[i] ^= pad.bytes[i];
}
