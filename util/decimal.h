/* Reads numbers without strtol(), which would need a newer glibc. */
#pragma once

#include <stdint.h>

/* Moves `text` past the digits at its start. Gives 0 if there are none, as in "max" or "-1". */
static inline uint64_t decimal_take(const char **text)
{
    uint64_t number = 0;

    for (; **text >= '0' && **text <= '9'; ++*text)
        number = number * 10 + (uint64_t)(**text - '0');
    return number;
}

/* `text` may be NULL. */
static inline uint64_t decimal_read(const char *text)
{
    return text ? decimal_take(&text) : 0;
}
