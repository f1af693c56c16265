/* The main function of a program whose one argument names the scenario to run. */
#pragma once

#include <stdio.h>
#include <string.h>

struct scenario {
    const char *name; /* NULL ends a list */
    void (*run)(void);
};

static inline int run_scenario(const struct scenario *list, int argc, char **argv)
{
    for (; argc == 2 && list->name; list++) {
        if (strcmp(list->name, argv[1]) == 0) {
            list->run();
            return 0;
        }
    }
    fprintf(stderr, "usage: %s SCENARIO\n", argv[0]);
    return 2;
}
