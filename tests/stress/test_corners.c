/* One test for each row of corners.def, judged as the scenarios are. */
#include <criterion/criterion.h>

#include "tests/behaviour/verdict.h"

#define CORNER(test, ...)                                                                  \
    Test(corners, test)                                                                    \
    {                                                                                      \
        struct scenario corner = {.name = #test, .program = CORNERS_PROGRAM, __VA_ARGS__}; \
        char *complaint = judge(&corner, (struct trial){.variant_count = 4}).complaint;    \
        cr_expect_null(complaint, "%s", complaint);                                        \
        free(complaint);                                                                   \
    }
#include "tests/stress/corners.def"
