/* A directory for one test to work in, with its standard error kept in a file there. */
#pragma once

#include <stddef.h>

void scratch_enter(void);
void scratch_leave(void);

/* Sets CGSHIM_ variables from NAME, VALUE pairs and loads the knobs. */
#define load_knobs(...) load_knobs_from((const char *[]){__VA_ARGS__, NULL})
void load_knobs_from(const char *const *pairs);

/* The text stays valid until the next call of either. */
const char *text_of(const char *path);
const char *logged(void);

size_t occurrences(const char *text, const char *part);
void limit_file_size(size_t bytes);

#define expect_part(text, part) \
    cr_expect(occurrences(text, part) > 0, "no \"%s\" in: %.2000s", part, text)
