#include "rpc/writable.h"

#include <openssl/evp.h>
#include <string.h>

#include "base/memory.h"

/* A first byte above 127 says how many follow, the most significant first: 143 for one, and one
 * less for each more. */
enum {
    LARGEST_IN_ONE_BYTE = 127,
    LENGTH_BASE = 144
};

size_t writable_put_number(uint8_t bytes[WRITABLE_NUMBER_SIZE], int64_t number)
{
    size_t length = 0;

    for (int64_t rest = number; number > LARGEST_IN_ONE_BYTE && rest > 0; rest >>= 8)
        length++;
    bytes[0] = (uint8_t)(length > 0 ? LENGTH_BASE - (int64_t)length : number);
    for (size_t i = length; i > 0; i--, number >>= 8)
        bytes[i] = (uint8_t)number;
    return length + 1;
}

static bool take(struct writable *input, size_t size, struct writable *taken)
{
    if (size > input->size)
        return false;
    *taken = (struct writable){input->bytes, size};
    *input = (struct writable){input->bytes + size, input->size - size};
    return true;
}

bool writable_take_number(struct writable *input, int64_t *number)
{
    struct writable first, rest;

    if (!take(input, 1, &first))
        return false;

    uint64_t value = (uint8_t)first.bytes[0];

    if (value > LARGEST_IN_ONE_BYTE) {
        size_t length = LENGTH_BASE - value;

        if (length < 1 || length > sizeof value || !take(input, length, &rest))
            return false;
        value = 0;
        for (size_t i = 0; i < length; i++)
            value = value << 8 | (uint8_t)rest.bytes[i];
    }
    *number = (int64_t)value;
    return *number >= 0;
}

static bool take_field(struct writable *input, struct writable *field)
{
    int64_t size;

    return writable_take_number(input, &size) && take(input, (size_t)size, field);
}

bool writable_take_token(struct writable *input, struct writable_token *token)
{
    struct writable start = *input;

    return take_field(input, &token->identifier) && take_field(input, &token->password) &&
           take_field(input, &token->kind) && take_field(input, &token->service) &&
           take(&start, start.size - input->size, &token->whole);
}

bool credentials_take_count(struct writable *file, int64_t *count)
{
    static const char HEADER[] = "HDTS"; /* and a version of 0 */
    struct writable header;

    return take(file, sizeof HEADER, &header) && memcmp(header.bytes, HEADER, sizeof HEADER) == 0 &&
           writable_take_number(file, count);
}

bool credentials_take_token(struct writable *file, struct writable_token *token)
{
    struct writable alias;

    return take_field(file, &alias) && writable_take_token(file, token);
}

bool writable_equals(struct writable bytes, const char *text)
{
    return bytes.size == strlen(text) && memcmp(bytes.bytes, text, bytes.size) == 0;
}

char *writable_for_url(struct writable bytes)
{
    char *text = NEW_ARRAY(char, bytes.size / 3 * 4 + 5);

    EVP_EncodeBlock((uint8_t *)text, (const uint8_t *)bytes.bytes, (int)bytes.size);
    text[strcspn(text, "=")] = '\0';
    for (char *c = strpbrk(text, "+/"); c; c = strpbrk(c, "+/"))
        *c = *c == '+' ? '-' : '_';
    return text;
}
