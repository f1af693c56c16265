/* knobs.def as data, and the parsers for its names and values. */
#include "shim/report/knob_table.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "shim/report/file_pattern.h"

enum {
    NAME_SIZE = 64
};

static const char on_spellings[] = "on,1,true,yes,y,enable,enabled";
static const char off_spellings[] = "off,0,false,no,n,disable,disabled,none";

const struct knob knob_table[KNOB_COUNT] = {
#define KNOB_CHOICE(name, field, fallback, list, help) \
    {KNOB_PREFIX #name, KNOB_IS_CHOICE, fallback, .choices = (list)},
#define KNOB_NUMBER(name, field, fallback, low, high, help) \
    {KNOB_PREFIX #name, KNOB_IS_NUMBER, #fallback, .lowest = (low), .highest = (high)},
#define KNOB_SWITCH(name, field, fallback, help) \
    {KNOB_PREFIX #name, KNOB_IS_CHOICE, fallback, .choices = "off,on"},
#define KNOB_TEXT(name, ...) {KNOB_PREFIX #name, KNOB_IS_TEXT, .fallback = ""},
#define KNOB_FILE(name, ...) {KNOB_PREFIX #name, KNOB_IS_FILE, .fallback = ""},
#include "shim/report/knobs.def"
};

static bool wants_power_of_two(const struct knob *knob)
{
    return knob == &knob_table[KNOB_ID_ALIGN];
}

/* The place of `word` in a comma-separated list, or -1. */
static int find_word(const char *list, struct span word, struct span *found)
{
    for (int index = 0; span_next_item(&list, found); index++) {
        if (span_equals(*found, word))
            return index;
    }
    return -1;
}

static bool has_word(const char *list, struct span word)
{
    struct span found;

    return find_word(list, word, &found) >= 0;
}

/* Where a knob can be off but has no choice called on, on means its default. */
static struct span standard_spelling(const struct knob *knob, struct span word)
{
    if (has_word(knob->choices, word) || !has_word(knob->choices, span_of("off")))
        return word;
    if (has_word(off_spellings, word))
        return span_of("off");
    if (has_word(on_spellings, word))
        return span_of(has_word(knob->choices, span_of("on")) ? "on" : knob->fallback);
    return word;
}

static bool parse_choice(const struct knob *knob, struct span text, struct knob_value *value)
{
    struct span choice;
    int index = find_word(knob->choices, standard_spelling(knob, text), &choice);

    if (index < 0)
        return false;
    value->number = (uint32_t)index;
    return span_copy(choice, value->text, sizeof value->text);
}

static bool parse_number(const struct knob *knob, struct span text, struct knob_value *value)
{
    uint64_t number = 0;

    for (size_t i = 0; i < text.length; i++) {
        if (text.start[i] < '0' || text.start[i] > '9')
            return false;
        number = number * 10 + (uint64_t)(text.start[i] - '0');
        if (number > knob->highest)
            return false;
    }
    if (number < knob->lowest || (wants_power_of_two(knob) && !powerof2(number)))
        return false;
    value->number = (uint32_t)number;
    snprintf(value->text, sizeof value->text, "%" PRIu64, number);
    return true;
}

/* A word for on or off is no file name: off is no file, and on does not say which. Nor does
 * a dash, which elsewhere means standard output. */
static bool parse_file(struct span text, struct knob_value *value)
{
    return !has_word(on_spellings, text) && !span_equals(text, span_of("-")) &&
           span_copy(has_word(off_spellings, text) ? span_of("") : text, value->text,
                     sizeof value->text) &&
           file_pattern_is_valid(value->text);
}

static bool parse_value(const struct knob *knob, struct span text, struct knob_value *value)
{
    value->number = 0;
    if (knob->kind == KNOB_IS_CHOICE)
        return parse_choice(knob, text, value);
    if (knob->kind == KNOB_IS_NUMBER)
        return parse_number(knob, text, value);
    if (knob->kind == KNOB_IS_FILE)
        return parse_file(text, value);
    return span_copy(text, value->text, sizeof value->text);
}

bool knob_parse(const struct knob *knob, const char *text, struct knob_value *value)
{
    struct span given = span_trim(span_of(text ? text : ""));

    if (given.length > 0 && parse_value(knob, given, value))
        return true;
    parse_value(knob, span_of(knob->fallback), value);
    return given.length == 0;
}

static void describe_choices(const char *choices, char *out, size_t capacity)
{
    size_t length = 0;
    struct span choice;

    while (length < capacity && span_next_item(&choices, &choice)) {
        const char *separator = choices ? ", " : " or ";

        length += (size_t)snprintf(out + length, capacity - length, "%s%.*s",
                                   length > 0 ? separator : "", (int)choice.length, choice.start);
    }
}

void knob_describe(const struct knob *knob, char *out, size_t capacity)
{
    switch (knob->kind) {
    case KNOB_IS_CHOICE:
        describe_choices(knob->choices, out, capacity);
        break;
    case KNOB_IS_NUMBER:
        snprintf(out, capacity, "a %s from %" PRIu32 " to %" PRIu32,
                 wants_power_of_two(knob) ? "power of two" : "whole number", knob->lowest,
                 knob->highest);
        break;
    case KNOB_IS_TEXT:
        snprintf(out, capacity, "at most %d bytes", KNOB_TEXT_SIZE - 1);
        break;
    case KNOB_IS_FILE:
        snprintf(out, capacity,
                 "off, or a file name such as out.json, of at most %d bytes, in which %% begins "
                 "%%p, %%h, %%r, %%q{VAR} or %%%%",
                 KNOB_TEXT_SIZE - 1);
        break;
    }
}

/* Levenshtein distance, whatever the letter case, keeping one row of the table. */
static size_t edit_distance(struct span typed, const char *name)
{
    size_t length = strnlen(name, NAME_SIZE - 1);
    size_t row[NAME_SIZE];

    for (size_t column = 0; column < NAME_SIZE; column++)
        row[column] = column;
    for (size_t i = 0; i < typed.length; i++) {
        size_t diagonal = row[0]++;

        for (size_t column = 1; column <= length; column++) {
            size_t replaced = diagonal + (ascii_upper(typed.start[i]) != name[column - 1]);
            size_t added_or_dropped = MIN(row[column], row[column - 1]) + 1;

            diagonal = row[column];
            row[column] = MIN(replaced, added_or_dropped);
        }
    }
    return row[length];
}

/* Edits count for less where one name starts with the other: LOG_LEVEL is nearer LOG than
 * LOG_FILE, and MAX_HOLD nearer MAX_HOLD_US than MAX_NODES. */
static size_t name_distance(struct span typed, const char *name)
{
    size_t shared = MIN(typed.length, strlen(name));
    bool same_start = span_equals((struct span){typed.start, shared}, (struct span){name, shared});

    return edit_distance(typed, name) * (same_start ? 2 : 3);
}

const struct knob *knob_nearest(struct span name)
{
    const struct knob *nearest = knob_table;
    size_t least = SIZE_MAX;

    for (const struct knob *knob = knob_table; knob < knob_table + KNOB_COUNT; knob++) {
        size_t distance = name_distance(name, knob->name);

        if (distance < least) {
            least = distance;
            nearest = knob;
        }
    }
    return nearest;
}
