/* Kernel names for people. */
#pragma once

#include <stddef.h>

enum {
    READABLE_NAME_SIZE = 160
};

/* Writes a short, readable form of a possibly mangled name, and returns `out`. */
const char *names_readable(const char *symbol, char out[READABLE_NAME_SIZE]);
