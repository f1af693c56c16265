/* knobs.def as data, and the parsers for its names and values. All of it is pure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shim/report/span.h"

#define KNOB_PREFIX "CGSHIM_"

enum {
    KNOB_TEXT_SIZE = 4096
};

enum knob_id {
#define KNOB_CHOICE(name, ...) KNOB_ID_##name,
#define KNOB_NUMBER(name, ...) KNOB_ID_##name,
#define KNOB_SWITCH(name, ...) KNOB_ID_##name,
#define KNOB_TEXT(name, ...) KNOB_ID_##name,
#define KNOB_FILE(name, ...) KNOB_ID_##name,
#include "shim/report/knobs.def"
#undef KNOB_CHOICE
#undef KNOB_NUMBER
#undef KNOB_SWITCH
#undef KNOB_TEXT
#undef KNOB_FILE
    KNOB_COUNT,
};

struct knob {
    const char *name; /* with the prefix */
    enum {
        KNOB_IS_CHOICE,
        KNOB_IS_NUMBER,
        KNOB_IS_TEXT,
        KNOB_IS_FILE
    } kind;
    const char *fallback; /* the default, as a user would type it */
    const char *choices;  /* comma-separated; a switch is a choice of off and on */
    uint32_t lowest;
    uint32_t highest;
};

struct knob_value {
    uint32_t number;           /* a number, or the index of a choice */
    char text[KNOB_TEXT_SIZE]; /* in its standard spelling */
};

extern const struct knob knob_table[KNOB_COUNT];

/* NULL or blank text means the default. Returns false, and gives the default, for a bad value. */
bool knob_parse(const struct knob *knob, const char *text, struct knob_value *value);

/* What knob_parse() takes, in words that follow "it takes". */
void knob_describe(const struct knob *knob, char *out, size_t capacity);

/* The knob whose name is the fewest edits away from `name`. */
const struct knob *knob_nearest(struct span name);
