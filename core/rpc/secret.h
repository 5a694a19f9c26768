/* secret.h - a key that signs tokens. */
#pragma once
#include <stddef.h>
#include <stdint.h>

enum {
    SECRET_SIZE = 32,
    PASSWORD_SIZE = 20 /* of a token */
};

struct secret {
    int32_t id;
    uint8_t bytes[SECRET_SIZE];
    size_t size; /* 0 if there is none */
};

void secret_generate(struct secret *secret);

/* The secret that a text stands for: its SHA-256. */
void secret_from_text(struct secret *secret, const char *text, size_t size);

/* A key of its own for one purpose, which tells nothing of the first. */
struct secret secret_for(const struct secret *first, const char *purpose);

/* The key of a later period, with an id that is so much higher. That of period 0 is the first. */
struct secret secret_of_period(const struct secret *first, int32_t period);

/* Makes a secret fit to be sent to those who have `key`. Doing it again undoes it. */
void secret_mask(struct secret *secret, const struct secret *key);
