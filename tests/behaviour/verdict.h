/* Judges a scenario by running it without the library, and then with it under several settings. */
#pragma once

#include <stddef.h>

#include "tests/behaviour/run.h"

#define SCENARIO_PROGRAM "tests/programs/scenario"
#define CORNERS_PROGRAM "tests/stress/corners"

struct scenario {
    const char *name;
    const char *program; /* it gets the name as its argument; NULL for SCENARIO_PROGRAM */
    const char *environment;

    /* Without the library, and so with it. */
    const char *prints;
    int status;

    /* Under CGSHIM_MODE=graph. */
    int replayed;          /* the least share of launches, in percent */
    int most_replayed;     /* if not 0 */
    int most_patched;      /* as a share of those replayed, if not 0 */
    int least_per_graph;   /* replayed launches for each graph launch, on average */
    const char *reason;    /* a key of "direct" that must be there */
    const char *counter;   /* a number in the stats that must be above 0 */
    const char *kept_out;  /* a kernel that the stats must name, with that reason */
    const char *rare_call; /* on the simulator, a function that gets a quarter as many calls */
    const char *held_call; /* a function that never causes a flush */
    const char *logs;
    bool passes_through;

    bool is_wrong_if_trusted; /* on the simulator, with CGSHIM_TRUST=* */
    bool replays_in_auto;     /* as much; otherwise a fifth of that will do */
    bool may_forward_in_auto; /* its trials may take up the whole run */
    bool only_in_auto;        /* all that holds under `auto` instead */
    bool needs_simulator;
    bool may_log; /* otherwise the library must be silent, unless `logs` is given */
    bool has_no_stats;
};

enum replay {
    REPLAY_EXPECTED,
    REPLAY_IF_IT_PAYS,
    REPLAY_ALLOWED,
    REPLAY_NEVER,
};

struct variant {
    const char *environment;
    enum replay replay;
};

/* The most telling come first. */
extern const struct variant variants[];
extern const size_t variant_count;

struct trial {
    size_t variant_count;
    size_t skipped_variants; /* after the first */
    bool on_gpu;
    int timeout_s;
};

struct verdict {
    char *complaint; /* NULL if all was well; the caller frees it */
    long replayed;   /* percent, in the first variant */
};

struct verdict judge(const struct scenario *scenario, struct trial trial);
