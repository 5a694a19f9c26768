#include "base/utf8.h"

/* Returns 0 if no character starts here. The limits of the second byte rule out overlong forms,
 * surrogates, and what lies beyond U+10FFFF. */
static int character_size(const unsigned char *bytes)
{
    unsigned char first = bytes[0];

    if (first < 0x80)
        return 1;
    if (first < 0xC2 || first > 0xF4)
        return 0;

    int size = 2 + (first >= 0xE0) + (first >= 0xF0);
    unsigned char lowest = 0x80, highest = 0xBF;

    if (first == 0xE0 || first == 0xF0)
        lowest = first == 0xE0 ? 0xA0 : 0x90;
    else if (first == 0xED || first == 0xF4)
        highest = first == 0xED ? 0x9F : 0x8F;
    if (bytes[1] < lowest || bytes[1] > highest)
        return 0;
    for (int index = 2; index < size; index++) {
        if (bytes[index] < 0x80 || bytes[index] > 0xBF)
            return 0;
    }
    return size;
}

char *utf8_repair(char *text)
{
    for (char *next = text; *next;) {
        int size = character_size((const unsigned char *)next);

        if (size == 0)
            *next++ = '?';
        next += size;
    }
    return text;
}
