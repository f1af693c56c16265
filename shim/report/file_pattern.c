/* File names with %p, %h, %r, %q{VAR} and %% in them. */
#include "shim/report/file_pattern.h"

#include <stdio.h>
#include <string.h>

#include "shim/report/span.h"
#include "util/ranks.h"

enum {
    VARIABLE_NAME_SIZE = 256
};

/* A run of plain text, or one escape. */
struct pattern_token {
    enum {
        TOKEN_TEXT,
        TOKEN_PID,
        TOKEN_HOST,
        TOKEN_RANK,
        TOKEN_VARIABLE,
        TOKEN_INVALID
    } kind;
    struct span text; /* the text, or the variable's name */
    size_t length;    /* in the pattern */
};

static struct pattern_token read_variable(const char *escape)
{
    size_t opening = strlen("%q{");
    struct span name = {escape + opening, strcspn(escape + opening, "}")};

    if (name.length == 0 || name.length >= VARIABLE_NAME_SIZE || name.start[name.length] != '}')
        return (struct pattern_token){.kind = TOKEN_INVALID};
    return (struct pattern_token){TOKEN_VARIABLE, name, opening + name.length + 1};
}

static struct pattern_token read_token(const char *pattern)
{
    size_t plain = strcspn(pattern, "%");

    if (plain > 0)
        return (struct pattern_token){TOKEN_TEXT, {pattern, plain}, plain};
    if (pattern[1] == '%')
        return (struct pattern_token){TOKEN_TEXT, {pattern, 1}, 2};
    if (pattern[1] == 'p')
        return (struct pattern_token){.kind = TOKEN_PID, .length = 2};
    if (pattern[1] == 'h')
        return (struct pattern_token){.kind = TOKEN_HOST, .length = 2};
    if (pattern[1] == 'r')
        return (struct pattern_token){.kind = TOKEN_RANK, .length = 2};
    if (pattern[1] == 'q' && pattern[2] == '{')
        return read_variable(pattern);
    return (struct pattern_token){.kind = TOKEN_INVALID};
}

static bool expand_token(const struct pattern_token *token, const struct pattern_values *values,
                         char *out, size_t capacity)
{
    char variable[VARIABLE_NAME_SIZE];
    const char *value;

    switch (token->kind) {
    case TOKEN_TEXT:
        return span_copy(token->text, out, capacity);
    case TOKEN_PID:
        return (size_t)snprintf(out, capacity, "%d", values->pid) < capacity;
    case TOKEN_HOST:
        return span_copy(span_of(values->host), out, capacity);
    case TOKEN_RANK:
        /* Not 0: torchrun's own process uses CUDA too, and would take the first rank's file. */
        value = ranks_own(values->variable);
        return span_copy(span_of(*value ? value : "none"), out, capacity);
    case TOKEN_VARIABLE:
        span_copy(token->text, variable, sizeof variable);
        value = values->variable(variable);
        return span_copy(span_of(value ? value : ""), out, capacity);
    default:
        return false;
    }
}

bool file_pattern_is_valid(const char *pattern)
{
    while (*pattern) {
        struct pattern_token token = read_token(pattern);

        if (token.kind == TOKEN_INVALID)
            return false;
        pattern += token.length;
    }
    return true;
}

bool file_pattern_expand(const char *pattern, const struct pattern_values *values, char *name,
                         size_t capacity)
{
    size_t length = 0;

    if (capacity == 0)
        return false;
    name[0] = '\0';
    while (*pattern) {
        struct pattern_token token = read_token(pattern);

        if (!expand_token(&token, values, name + length, capacity - length))
            return false;
        length += strlen(name + length);
        pattern += token.length;
    }
    return true;
}
