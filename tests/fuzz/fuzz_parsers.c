/* A libFuzzer target for everything that parses what a user types: knobs, globs, file patterns.
 *
 * The input is a subject, then a newline, then a name for the globs and the variables. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shim/report/file_pattern.h"
#include "shim/report/globs.h"
#include "shim/report/knob_table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char *name;

static void require(bool holds, const char *property)
{
    if (holds)
        return;
    fprintf(stderr, "it does not hold that %s\n", property);
    abort();
}

static void check_knob(const struct knob *knob, const char *text)
{
    struct knob_value value;
    struct knob_value again;

    if (!knob_parse(knob, text, &value))
        require(strcmp(value.text, knob->fallback) == 0, "a bad value leaves the default");
    if (knob->kind == KNOB_IS_NUMBER)
        require(value.number >= knob->lowest && value.number <= knob->highest,
                "a number is in range");
    require(knob_parse(knob, value.text, &again) && again.number == value.number &&
                strcmp(again.text, value.text) == 0,
            "the standard spelling means the same");
}

static char *variable(const char *variable_name)
{
    return strlen(variable_name) % 2 ? name : NULL;
}

/* The buffer is on the heap and no larger than stated, so that ASan sees any overrun. */
static void check_pattern(const char *pattern, size_t capacity)
{
    struct pattern_values values = {4321, "host", variable};
    char *expanded = malloc(capacity);

    if (file_pattern_expand(pattern, &values, expanded, capacity)) {
        require(file_pattern_is_valid(pattern), "only a valid pattern expands");
        require(strchr(pattern, '%') || strcmp(expanded, pattern) == 0, "plain text is kept");
    }
    free(expanded);
}

static void check_globs(const char *globs)
{
    char *longer;

    if (asprintf(&longer, "never , %s ,", globs) < 0)
        return;
    require(!text_matches_globs(globs, name) || text_matches_globs(longer, name),
            "a longer list matches no less");
    free(longer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *subject = strndup((const char *)data, size);

    name = strchrnul(subject, '\n');
    if (*name)
        *name++ = '\0';
    for (int id = 0; id < KNOB_COUNT; id++)
        check_knob(&knob_table[id], subject);
    require(knob_nearest(span_of(subject)) != NULL, "some knob is nearest");
    check_pattern(subject, 1 + size % 64);
    check_pattern(subject, KNOB_TEXT_SIZE);
    check_globs(subject);
    free(subject);
    return 0;
}
