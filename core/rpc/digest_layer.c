#include "rpc/digest_layer.h"

#include <arpa/inet.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    MAC_SIZE = 10,
    SEQUENCE_SIZE = 4,
    TRAILER_SIZE = 2 + SEQUENCE_SIZE, /* a type, which is always 1, and the sequence number */
    BLOCK_SIZE = 8,
    BITS_IN_KEY_BYTE = 7,
};

struct direction {
    uint8_t signing_key[MD5_SIZE];
    uint32_t sequence;
    EVP_CIPHER_CTX *cipher; /* NULL if it only signs */
};

struct digest_layer {
    struct direction out, in;
};

void digest_hash(const uint8_t key[MD5_SIZE], const char *text, uint8_t hash[MD5_SIZE])
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();

    if (!EVP_DigestInit(context, EVP_md5()) ||
        !EVP_DigestUpdate(context, key, key ? MD5_SIZE : 0) ||
        !EVP_DigestUpdate(context, text, strlen(text)) || !EVP_DigestFinal(context, hash, NULL))
        abort();
    EVP_MD_CTX_free(context);
}

/* DES takes seven bits from each byte of its key. The chain of blocks runs through all messages. */
static EVP_CIPHER_CTX *start_cipher(const uint8_t secret[MD5_SIZE], bool encrypts)
{
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    uint8_t key[2 * BLOCK_SIZE];

    for (size_t i = 0; i < sizeof key; i++) {
        size_t bit = i * BITS_IN_KEY_BYTE;

        key[i] = (uint8_t)((secret[bit / 8] << 8 | secret[bit / 8 + 1]) >> (8 - bit % 8));
    }
    if (!EVP_CipherInit(cipher, EVP_des_ede_cbc(), key, secret + MD5_SIZE - BLOCK_SIZE, encrypts))
        abort();
    EVP_CIPHER_CTX_set_padding(cipher, false);
    return cipher;
}

static void derive(const uint8_t session_key[MD5_SIZE], const char *origin, const char *way,
                   const char *purpose, uint8_t key[MD5_SIZE])
{
    char *constant = text_format("Digest %s to %s %s key magic constant", origin, way, purpose);

    digest_hash(session_key, constant, key);
    free(constant);
}

static struct direction direction_of(const uint8_t session_key[MD5_SIZE], bool is_clients,
                                     bool encrypts, bool is_out)
{
    const char *way = is_clients ? "client-to-server" : "server-to-client";
    struct direction direction = {0};
    uint8_t sealing_key[MD5_SIZE];

    derive(session_key, "session key", way, "signing", direction.signing_key);
    derive(session_key, "H(A1)", way, "sealing", sealing_key);
    direction.cipher = encrypts ? start_cipher(sealing_key, is_out) : NULL;
    return direction;
}

struct digest_layer *digest_layer_create(const uint8_t session_key[MD5_SIZE], bool is_client,
                                         bool encrypts)
{
    struct digest_layer *layer = NEW(struct digest_layer);

    layer->out = direction_of(session_key, is_client, encrypts, true);
    layer->in = direction_of(session_key, !is_client, encrypts, false);
    return layer;
}

void digest_layer_destroy(struct digest_layer *layer)
{
    if (!layer)
        return;
    EVP_CIPHER_CTX_free(layer->out.cipher);
    EVP_CIPHER_CTX_free(layer->in.cipher);
    free(layer);
}

/* Makes the MAC and the trailer of the direction's next message. */
static void sign(struct direction *direction, const uint8_t *message, size_t size,
                 uint8_t ending[MAC_SIZE + TRAILER_SIZE])
{
    uint32_t sequence = htonl(direction->sequence++);
    uint8_t *covered = memory_resize(NULL, SEQUENCE_SIZE + size), mac[EVP_MAX_MD_SIZE];

    memcpy(mempcpy(covered, &sequence, SEQUENCE_SIZE), message, size);
    if (!HMAC(EVP_md5(), direction->signing_key, MD5_SIZE, covered, SEQUENCE_SIZE + size, mac,
              NULL))
        abort();
    memcpy(ending, mac, MAC_SIZE);
    ending[MAC_SIZE] = 0;
    ending[MAC_SIZE + 1] = 1;
    memcpy(ending + MAC_SIZE + 2, &sequence, SEQUENCE_SIZE);
    free(covered);
}

static void apply_cipher(const struct direction *direction, uint8_t *bytes, size_t size)
{
    int written;

    if (direction->cipher &&
        !EVP_CipherUpdate(direction->cipher, bytes, &written, bytes, (int)size))
        abort();
}

/* The padding goes between the message and its MAC, and each byte of it says how long it is. */
static ProtobufCBinaryData wrap(void *context, ProtobufCBinaryData plain)
{
    struct direction *out = &((struct digest_layer *)context)->out;
    size_t padding = out->cipher ? BLOCK_SIZE - (plain.len + MAC_SIZE) % BLOCK_SIZE : 0;
    size_t size = plain.len + padding + MAC_SIZE + TRAILER_SIZE;
    uint8_t *bytes = memory_resize(NULL, size);

    memset(mempcpy(bytes, plain.data, plain.len), (int)padding, padding);
    sign(out, plain.data, plain.len, bytes + plain.len + padding);
    apply_cipher(out, bytes, size - TRAILER_SIZE);
    return (ProtobufCBinaryData){size, bytes};
}

static ProtobufCBinaryData unwrap(void *context, ProtobufCBinaryData wrapped)
{
    struct direction *in = &((struct digest_layer *)context)->in;
    uint8_t ending[MAC_SIZE + TRAILER_SIZE];

    if (wrapped.len <= sizeof ending ||
        (in->cipher && (wrapped.len - TRAILER_SIZE) % BLOCK_SIZE != 0))
        return (ProtobufCBinaryData){0};

    uint8_t *bytes = memory_copy(wrapped.data, wrapped.len);
    size_t padded = wrapped.len - sizeof ending;

    apply_cipher(in, bytes, wrapped.len - TRAILER_SIZE);

    size_t padding = in->cipher ? bytes[padded - 1] : 0;
    size_t size = padding <= BLOCK_SIZE && padding <= padded ? padded - padding : padded;

    sign(in, bytes, size, ending);
    if (CRYPTO_memcmp(ending, bytes + padded, sizeof ending) == 0)
        return (ProtobufCBinaryData){size, bytes};
    free(bytes);
    return (ProtobufCBinaryData){0};
}

struct protector digest_layer_protector(struct digest_layer *layer)
{
    return layer ? (struct protector){wrap, unwrap, layer} : (struct protector){0};
}
