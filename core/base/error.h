/* error.h - a failure's message, written for the operator who has to act on it. */
#pragma once

struct error {
    char text[2048];
};

/* Cuts a message that is too long. Returns -1, so that a caller can return the call. */
int error_set(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));
