/* target.h - what libFuzzer calls, and how a target reports a finding. */
#pragma once
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* libFuzzer catches the abort, and saves the input. */
static inline _Noreturn void fail(const char *why)
{
    fprintf(stderr, "finding: %s\n", why);
    abort();
}
