#include "shim/diagnose/leftovers.h"

#include <string.h>

#include "util/stack.h"

enum {
    CLEARED_BYTES = 64 << 10,
    SPARE_BYTES = 64 << 10, /* for the guard, and for a signal handler */
};

__attribute__((noinline, no_sanitize("address"))) static void clear(void)
{
    char unused[CLEARED_BYTES];

    explicit_bzero(unused, sizeof unused);
}

void leftovers_clear(void)
{
    if (stack_has_room(CLEARED_BYTES + SPARE_BYTES))
        clear();
}
