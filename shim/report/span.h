/* Slices of text that the user typed. Nothing here depends on the program's locale. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct span {
    const char *start;
    size_t length;
};

struct span span_of(const char *text);
struct span span_trim(struct span text);

/* Whether the two are the same but for the case of ASCII letters. */
bool span_equals(struct span a, struct span b);

/* Takes the next trimmed item off a comma-separated list. Returns false after the last. */
bool span_next_item(const char **list, struct span *item);

/* Makes a string of `text`. Returns false, having written nothing, if it does not fit. */
bool span_copy(struct span text, char *out, size_t capacity);

static inline int ascii_upper(char letter)
{
    return letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter;
}
