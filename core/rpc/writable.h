/* writable.h - Hadoop's older encoding, in which credentials and the shuffle are still written. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    WRITABLE_NUMBER_SIZE = 9 /* at most */
};

/* Bytes that are somebody else's. Each reader takes from their front, and returns false if what it
 * wants is not there. */
struct writable {
    const char *bytes;
    size_t size;
};

struct writable_token {
    struct writable identifier, password, kind, service;
    struct writable whole;
};

/* Neither handles a negative number. This returns how many bytes it wrote. */
size_t writable_put_number(uint8_t bytes[WRITABLE_NUMBER_SIZE], int64_t number);
bool writable_take_number(struct writable *input, int64_t *number);

bool writable_take_token(struct writable *input, struct writable_token *token);

/* A file of credentials has a header, a count of tokens, the tokens, and then secret keys. */
bool credentials_take_count(struct writable *file, int64_t *count);
bool credentials_take_token(struct writable *file, struct writable_token *token);

bool writable_equals(struct writable bytes, const char *text);

/* In the base64 of URLs, as WebHDFS wants a token. The caller frees it. */
char *writable_for_url(struct writable bytes);
