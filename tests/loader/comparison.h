/* Runs one of the loader programs without and with the library, and expects the same of both. */
#pragma once

#include "tests/behaviour/run.h"
#include "tests/loader/programs/workload.h"

/* Relative to the build directory, which is where the programs run. */
#define PROGRAMS "tests/loader/programs/"

struct comparison {
    const char *program;
    const char *scenario;
    const char *environment;
    const char *preload_before; /* another preload, in front of the library */
    const char *preload_after;
    const char *warning; /* part of the library's one line; NULL if it must be silent */
};

/* Returns the run with the library, which stays valid until the next call. */
const struct run *compare(struct comparison comparison);

/* Whether nine in ten of a loop's launches ran in graphs. */
bool loop_was_replayed(const struct run *run);
