/* Kernel names for people: one pass over the part of the Itanium C++ mangling that kernels use.
 *
 * What tells kernels apart is kept: the last name of each scope, and its template arguments. A
 * lambda goes by the function that it is written in. Namespaces, parameter lists and
 * back-references to earlier types are left out. At anything unknown the name ends in "...".
 */
#include "util/names.h"

#include <stdbool.h>
#include <string.h>

enum {
    MAX_DEPTH = 48,
    MAX_LENGTH = READABLE_NAME_SIZE - 1
};

struct parser {
    const char *in;
    char *out;
    size_t length; /* of the whole text, of which only MAX_LENGTH characters are stored */
    int depth;
    bool failed;
};

static const char *const BUILTIN_TYPES['z' - 'a' + 1] = {
    ['a' - 'a'] = "int8",    ['b' - 'a'] = "bool",        ['c' - 'a'] = "char",
    ['d' - 'a'] = "double",  ['e' - 'a'] = "long double", ['f' - 'a'] = "float",
    ['h' - 'a'] = "uint8",   ['i' - 'a'] = "int",         ['j' - 'a'] = "unsigned",
    ['l' - 'a'] = "long",    ['m' - 'a'] = "ulong",       ['n' - 'a'] = "int128",
    ['o' - 'a'] = "uint128", ['s' - 'a'] = "short",       ['t' - 'a'] = "ushort",
    ['v' - 'a'] = "void",    ['w' - 'a'] = "wchar_t",     ['x' - 'a'] = "int64",
    ['y' - 'a'] = "uint64",  ['z' - 'a'] = "...",
};

static const char DIGITS[] = "0123456789";

static void put_span(struct parser *p, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++, p->length++) {
        if (p->length < MAX_LENGTH)
            p->out[p->length] = (char)(text[i] >= ' ' && text[i] <= '~' ? text[i] : '?');
    }
}

static void put(struct parser *p, const char *text)
{
    put_span(p, text, strlen(text));
}

static bool at_any(const struct parser *p, const char *characters)
{
    return !p->failed && *p->in != '\0' && strchr(characters, *p->in);
}

static bool accept(struct parser *p, const char *text)
{
    size_t size = strlen(text);

    if (p->failed || strncmp(p->in, text, size) != 0)
        return false;
    p->in += size;
    return true;
}

static void expect(struct parser *p, const char *text)
{
    if (!accept(p, text))
        p->failed = true;
}

static void skip_any(struct parser *p, const char *characters)
{
    while (at_any(p, characters))
        p->in++;
}

/* Whether a list that ends in 'E' has another element. */
static bool list_goes_on(struct parser *p)
{
    return !p->failed && !accept(p, "E");
}

static void identifier(struct parser *p)
{
    enum {
        LONGEST = 1 << 20
    };
    size_t size = 0;

    for (; at_any(p, DIGITS) && size < LONGEST; p->in++)
        size = size * 10 + (size_t)(*p->in - '0');
    if (size == 0 || strnlen(p->in, size) < size) {
        p->failed = true;
        return;
    }
    put_span(p, p->in, size);
    p->in += size;
}

static bool back_reference(struct parser *p)
{
    if (!accept(p, "S") && !accept(p, "T"))
        return false;
    if (at_any(p, "tabsiod")) {
        p->in++;
        return true;
    }
    skip_any(p, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    expect(p, "_");
    return true;
}

/* NOLINTBEGIN(misc-no-recursion): the grammar is recursive, and nested() bounds the depth. */
static void type(struct parser *p);
static void name(struct parser *p);
static void arguments(struct parser *p);

static void nested(struct parser *p, void (*rule)(struct parser *))
{
    if (++p->depth > MAX_DEPTH)
        p->failed = true;
    if (!p->failed)
        rule(p);
    p->depth--;
}

static void silently(struct parser *p, void (*rule)(struct parser *))
{
    size_t length = p->length;

    nested(p, rule);
    p->length = length;
}

static void parameters(struct parser *p)
{
    while (list_goes_on(p))
        silently(p, type);
}

static void literal(struct parser *p)
{
    if (accept(p, "_Z")) {
        nested(p, name);
        parameters(p);
    } else if (accept(p, "b0E")) {
        put(p, "false");
    } else if (accept(p, "b1E")) {
        put(p, "true");
    } else {
        silently(p, type);
        put(p, accept(p, "n") ? "-" : "");
        for (; at_any(p, "0123456789abcdef"); p->in++)
            put_span(p, p->in, 1);
        expect(p, "E");
    }
}

static void argument(struct parser *p)
{
    if (accept(p, "L")) {
        literal(p);
    } else if (accept(p, "J")) {
        arguments(p);
    } else if (accept(p, "XadL") || accept(p, "XL")) {
        literal(p);
        expect(p, "E");
    } else {
        type(p);
    }
}

static void arguments(struct parser *p)
{
    size_t start = p->length;

    while (list_goes_on(p)) {
        size_t before = p->length;

        put(p, before > start ? ", " : "");
        size_t separated = p->length;

        nested(p, argument);
        if (p->length == separated)
            p->length = before;
    }
}

/* They are shown only after a name that is, which began at `start`. */
static void template_arguments(struct parser *p, size_t start)
{
    size_t before = p->length;

    if (!accept(p, "I"))
        return;
    put(p, "<");
    nested(p, arguments);
    if (before == start || p->length == before + 1)
        p->length = before;
    else if (!p->failed)
        put(p, ">");
}

/* One part of a name that began at `start`. An identifier replaces the scopes before it. */
static void component(struct parser *p, size_t start)
{
    accept(p, "St");
    accept(p, "L");
    if (at_any(p, DIGITS)) {
        p->length = start;
        identifier(p);
    } else if (accept(p, "Ul")) {
        parameters(p);
        skip_any(p, DIGITS);
        expect(p, "_");
    } else if (accept(p, "Ut")) {
        skip_any(p, DIGITS);
        expect(p, "_");
    } else if (!accept(p, "cl") && !accept(p, "M") && !back_reference(p)) {
        p->failed = true;
    }
    while (accept(p, "B"))
        silently(p, identifier);
    template_arguments(p, start);
}

static void scoped_name(struct parser *p, size_t start)
{
    if (!accept(p, "N")) {
        component(p, start);
        return;
    }
    skip_any(p, "rVKRO");
    while (list_goes_on(p))
        component(p, start);
}

static void name(struct parser *p)
{
    size_t start = p->length;

    if (!accept(p, "Z")) {
        scoped_name(p, start);
        return;
    }
    nested(p, name);
    parameters(p);
    scoped_name(p, start);
    if (accept(p, "_") && at_any(p, DIGITS))
        p->in++;
}

static void type(struct parser *p)
{
    skip_any(p, "rVKRO");
    size_t start = p->length;

    if (accept(p, "P")) {
        nested(p, type);
        put(p, p->length > start ? "*" : "");
    } else if (accept(p, "F")) {
        parameters(p);
    } else if (accept(p, "A")) {
        skip_any(p, DIGITS);
        expect(p, "_");
        nested(p, type);
    } else if (accept(p, "Dp")) {
        nested(p, type);
    } else if (accept(p, "Dh") || accept(p, "DF16_")) {
        put(p, "half");
    } else if (accept(p, "Dn")) {
        put(p, "nullptr");
    } else if (*p->in >= 'a' && *p->in <= 'z' && BUILTIN_TYPES[*p->in - 'a']) {
        put(p, BUILTIN_TYPES[*p->in++ - 'a']);
    } else {
        name(p);
    }
}
/* NOLINTEND(misc-no-recursion) */

const char *names_readable(const char *symbol, char out[READABLE_NAME_SIZE])
{
    struct parser p = {.in = symbol ? symbol : "(unknown)", .out = out};
    const char *whole = p.in;

    if (accept(&p, "_Z"))
        name(&p);
    if (p.length == 0)
        put(&p, whole);
    else if (p.failed)
        put(&p, "...");
    if (p.length > MAX_LENGTH) {
        p.length = MAX_LENGTH - strlen("...");
        put(&p, "...");
    }
    out[p.length] = '\0';
    return out;
}
