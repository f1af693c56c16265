/* Which libraries' calls may be skipped, and what we know of the versions that are loaded. */
#pragma once

#include "shim/hooks/libraries/rows.h"

enum lt_descriptor {
    LT_MATMUL,
    LT_LAYOUT,
    LT_PREFERENCE,
    LT_DESCRIPTORS
};

enum {
    LT_ALGORITHM_SIZE = 64 /* in every release */
};

struct lt_version {
    int major, first_minor, last_minor;
    uint32_t sizes[LT_DESCRIPTORS];
    int last_attribute; /* of those that key.c must find unset in a matmul descriptor */
};

/* The first call for each library asks it for its version, so the program must be calling it. */
bool support_covers(enum library library);

/* NULL unless support_covers(LIBRARY_LT) has been true. */
const struct lt_version *support_lt_version(void);

/* For good. `subject` and `why` make a sentence for the log. */
void support_end(enum library library, const char *subject, const char *why);
