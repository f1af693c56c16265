#include "shim/image/ptx_tokens.h"

static bool is_word_character(unsigned char c)
{
    return (c >= '0' && c <= '9') || ((c | ' ') >= 'a' && (c | ' ') <= 'z') || c == '_' ||
           c == '$' || c == '%' || c == '.';
}

bool ptx_is_word(struct bytes token)
{
    return is_word_character(token.data[0]);
}

static void advance(struct bytes *text, size_t count)
{
    text->data += count;
    text->size -= count;
}

static bool skip_between(struct bytes *text, const char *opening, const char *closing)
{
    if (!bytes_start_with(*text, opening))
        return false;
    advance(text, strlen(opening));

    const unsigned char *end = memmem(text->data, text->size, closing, strlen(closing));

    advance(text, end ? (size_t)(end - text->data) + strlen(closing) : text->size);
    return true;
}

static size_t word_length(struct bytes text)
{
    size_t length = 0;

    while (length < text.size) {
        if (is_word_character(text.data[length]))
            length++;
        else if (bytes_start_with((struct bytes){text.data + length, text.size - length}, "::"))
            length += 2;
        else
            break;
    }
    return length;
}

bool ptx_next_token(struct bytes *text, struct bytes *token)
{
    while (text->size > 0) {
        if (text->data[0] <= ' ') {
            advance(text, 1);
        } else if (!skip_between(text, "//", "\n") && !skip_between(text, "/*", "*/") &&
                   !skip_between(text, "\"", "\"")) {
            *token = (struct bytes){text->data, ptx_is_word(*text) ? word_length(*text) : 1};
            advance(text, token->size);
            return true;
        }
    }
    return false;
}
