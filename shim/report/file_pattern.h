/* File names with %p, %h, %r, %q{VAR} and %% in them. %r is the rank, or "none". */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct pattern_values {
    int pid;
    const char *host;
    char *(*variable)(const char *name); /* as getenv; one that is unset expands to nothing */
};

bool file_pattern_is_valid(const char *pattern);

/* Returns false if the pattern is invalid or the name does not fit. */
bool file_pattern_expand(const char *pattern, const struct pattern_values *values, char *name,
                         size_t capacity);
