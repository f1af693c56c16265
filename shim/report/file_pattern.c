/* File names with %p, %h, %q{VAR} and %% in them. */
#include "shim/report/file_pattern.h"

#include <stdio.h>
#include <string.h>

#include "shim/report/span.h"

enum {
    VARIABLE_NAME_SIZE = 256
};

/* A run of plain text, or one escape. */
struct piece {
    enum {
        PIECE_TEXT,
        PIECE_PID,
        PIECE_HOST,
        PIECE_VARIABLE,
        PIECE_INVALID
    } kind;
    struct span text; /* the text, or the variable's name */
    size_t length;    /* in the pattern */
};

static struct piece read_variable(const char *escape)
{
    size_t opening = strlen("%q{");
    struct span name = {escape + opening, strcspn(escape + opening, "}")};

    if (name.length == 0 || name.length >= VARIABLE_NAME_SIZE || name.start[name.length] != '}')
        return (struct piece){.kind = PIECE_INVALID};
    return (struct piece){PIECE_VARIABLE, name, opening + name.length + 1};
}

static struct piece read_piece(const char *pattern)
{
    size_t plain = strcspn(pattern, "%");

    if (plain > 0)
        return (struct piece){PIECE_TEXT, {pattern, plain}, plain};
    if (pattern[1] == '%')
        return (struct piece){PIECE_TEXT, {pattern, 1}, 2};
    if (pattern[1] == 'p')
        return (struct piece){.kind = PIECE_PID, .length = 2};
    if (pattern[1] == 'h')
        return (struct piece){.kind = PIECE_HOST, .length = 2};
    if (pattern[1] == 'q' && pattern[2] == '{')
        return read_variable(pattern);
    return (struct piece){.kind = PIECE_INVALID};
}

static bool expand_piece(const struct piece *piece, const struct pattern_values *values, char *out,
                         size_t capacity)
{
    char variable[VARIABLE_NAME_SIZE];
    const char *value;

    switch (piece->kind) {
    case PIECE_TEXT:
        return span_copy(piece->text, out, capacity);
    case PIECE_PID:
        return (size_t)snprintf(out, capacity, "%d", values->pid) < capacity;
    case PIECE_HOST:
        return span_copy(span_of(values->host), out, capacity);
    case PIECE_VARIABLE:
        span_copy(piece->text, variable, sizeof variable);
        value = values->variable(variable);
        return span_copy(span_of(value ? value : ""), out, capacity);
    default:
        return false;
    }
}

bool file_pattern_is_valid(const char *pattern)
{
    while (*pattern) {
        struct piece piece = read_piece(pattern);

        if (piece.kind == PIECE_INVALID)
            return false;
        pattern += piece.length;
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
        struct piece piece = read_piece(pattern);

        if (!expand_piece(&piece, values, name + length, capacity - length))
            return false;
        length += strlen(name + length);
        pattern += piece.length;
    }
    return true;
}
