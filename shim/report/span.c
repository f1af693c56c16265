/* Slices of text that the user typed. */
#include "shim/report/span.h"

#include <string.h>

static bool is_space(char letter)
{
    return letter == ' ' || (letter >= '\t' && letter <= '\r');
}

struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

struct span span_trim(struct span text)
{
    while (text.length > 0 && is_space(text.start[0])) {
        text.start++;
        text.length--;
    }
    while (text.length > 0 && is_space(text.start[text.length - 1]))
        text.length--;
    return text;
}

bool span_equals(struct span a, struct span b)
{
    if (a.length != b.length)
        return false;
    for (size_t i = 0; i < a.length; i++) {
        if (ascii_upper(a.start[i]) != ascii_upper(b.start[i]))
            return false;
    }
    return true;
}

bool span_next_item(const char **list, struct span *item)
{
    if (!*list)
        return false;

    const char *end = strchrnul(*list, ',');

    *item = span_trim((struct span){*list, (size_t)(end - *list)});
    *list = *end ? end + 1 : NULL;
    return true;
}

bool span_copy(struct span text, char *out, size_t capacity)
{
    if (text.length >= capacity)
        return false;
    memcpy(out, text.start, text.length);
    out[text.length] = '\0';
    return true;
}
