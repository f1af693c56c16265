/* Threads that run one function at the same time, each with a job of its own. */
#pragma once

#include "tests/programs/program.h"

enum {
    LARGEST_TEAM = 24
};

struct member {
    struct team *team;
    struct job job;
    uint32_t index;
};

struct team {
    uint32_t size;
    struct member members[LARGEST_TEAM];
    void (*run)(const struct member *);
    pthread_barrier_t barrier;
};

/* Adds a thread that will work on the job. A team starts as {0}. */
void team_add(struct team *team, struct job job);

/* Starts the threads together, and joins them. */
void team_run(struct team *team, void (*run)(const struct member *));

/* Waits for all the other members, with no CUDA call. */
void team_meet(const struct member *member);

/* Prints each member's buffer. */
void team_print(const struct team *team);
