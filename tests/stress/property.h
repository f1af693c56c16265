/* The property: whatever the knobs, a random program ends as it does without the library. */
#pragma once

#include <stdint.h>

#include "tests/behaviour/run.h"

#define RANDOM_PROGRAM "tests/stress/random_program"

enum mode {
    MODE_GRAPH,
    MODE_AUTO,
    MODE_DIRECT,
    MODE_OBSERVE,
    MODE_OFF,
    MODE_STEADY, /* a steady program, under knobs that let it replay */
    MODES
};

extern const char *const mode_names[MODES];

/* Sums over the runs in one mode. */
struct tally {
    long runs, launches, replayed, patched, evicted, realigned;
};

/* Returns what is wrong with the run, in text that the caller frees, or NULL. */
char *property_compare(const struct run *plain, const struct run *run);

/* Runs the seed's program in every mode, under knobs that the seed also chooses. Returns as above,
 * with the command that went wrong. */
char *property_check_seed(uint32_t seed, bool on_gpu, struct tally tallies[MODES]);
