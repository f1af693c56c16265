/* A script is the list of actions that an actor goes through in every step. */
#pragma once

#include "tests/stress/random/actor.h"

enum {
    MOST_LINES = 128
};

/* How a line's drifting dice change from step to step. */
enum drift {
    NEVER,
    EVERY_STEP,
    ALTERNATING,
    SELDOM,
    DRIFTS
};

struct line {
    uint32_t action;
    enum stream_slot stream;
    uint32_t target, source;
    uint32_t seed;
    enum drift drift;
    bool swaps_buffers; /* as the dice drift */
    bool is_branch;     /* it is left out of some steps, at random */
    uint32_t period;
};

struct script {
    struct line lines[MOST_LINES];
    uint32_t length;
};

void script_invent(struct script *script, struct dice *dice, bool is_steady);

/* A few launches, or every action, on one stream. */
void script_chain(struct script *script, struct dice *dice);
void script_tour(struct script *script, struct dice *dice);

void script_play(const struct script *script, struct actor *actor, uint32_t step);
