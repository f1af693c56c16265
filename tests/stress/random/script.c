/* Writes scripts, and plays them. */
#include "tests/stress/random/script.h"

#include "tests/stress/random/actions.h"

static const struct action {
    void (*perform)(struct cue *cue);
    uint32_t weight;
    uint32_t shortest_period;
    bool is_steady;
} actions[] = {
#define ACTION(...) {__VA_ARGS__},
#include "tests/stress/random/actions.def"
};

enum {
    ACTIONS = LENGTH(actions),
    CHAIN_ACTION = 0,
    SELDOM_STEPS = 13
};

static struct line *add_line(struct script *script, uint32_t action, enum stream_slot stream,
                             struct dice *dice)
{
    struct line *line = &script->lines[script->length++];
    *line = (struct line){.action = action, .stream = stream};
    line->target = below(dice, BUFFERS);
    line->source = (line->target + 1 + below(dice, BUFFERS - 1)) % BUFFERS;
    line->seed = roll(dice);
    line->drift = EVERY_STEP;
    line->period = actions[action].shortest_period;
    return line;
}

static uint32_t choose_action(struct dice *dice, uint32_t allowed, bool is_steady)
{
    for (;;) {
        uint32_t action = below(dice, ACTIONS);
        if ((allowed >> action & 1) && (!is_steady || actions[action].is_steady) &&
            below(dice, 100) < actions[action].weight)
            return action;
    }
}

/* Each script does without some actions: those that flush would otherwise hide the others' bugs. */
void script_invent(struct script *script, struct dice *dice, bool is_steady)
{
    uint32_t allowed = roll(dice) | 1U << CHAIN_ACTION;
    uint32_t lines_per_stream = PICK(dice, 2, 5, 12, 100);
    enum stream_slot stream = below(dice, PER_THREAD);
    if (one_in(dice, 2))
        allowed |= roll(dice);
    for (uint32_t left = PICK(dice, 3, 8, 16, 16, 32); left > 0; left--) {
        if (one_in(dice, lines_per_stream))
            stream = below(dice, STREAMS);
        struct line *line = add_line(script, choose_action(dice, allowed, is_steady), stream, dice);
        line->drift = below(dice, DRIFTS);
        line->swaps_buffers = one_in(dice, 4);
        line->is_branch = !is_steady && one_in(dice, 16);
        line->period *= is_steady ? 1 : PICK(dice, 1, 1, 1, 1, 1, 1, 1, 2, 3);
    }
}

void script_chain(struct script *script, struct dice *dice)
{
    add_line(script, CHAIN_ACTION, NON_BLOCKING, dice);
}

void script_tour(struct script *script, struct dice *dice)
{
    for (uint32_t action = 0; action < ACTIONS; action++) {
        /* The common ones come twice, so as to meet more kinds of memory and of handle. */
        for (int left = actions[action].weight >= 4 ? 2 : 1; left > 0; left--)
            add_line(script, action, NON_BLOCKING, dice);
    }
    /* Enough for a stream to stand in for it. */
    for (int i = 0; i < 6; i++)
        add_line(script, CHAIN_ACTION, PER_THREAD, dice);
    script_chain(script, dice);
}

static uint32_t era(enum drift drift, uint32_t step)
{
    const uint32_t eras[] = {
        [EVERY_STEP] = step, [ALTERNATING] = step % 2, [SELDOM] = step / SELDOM_STEPS};
    return eras[drift];
}

static void play_line(const struct line *line, struct actor *actor, uint32_t step)
{
    struct dice drifting = {(uint64_t)(1 + era(line->drift, step)) << 32 | line->seed};
    bool swaps = line->swaps_buffers && one_in(&drifting, 2);
    actions[line->action].perform(&(struct cue){
        .actor = actor,
        .stream = line->stream,
        .target = &actor->buffers[swaps ? line->source : line->target],
        .source = &actor->buffers[swaps ? line->target : line->source],
        .fixed = {line->seed},
        .drifting = drifting,
    });
}

void script_play(const struct script *script, struct actor *actor, uint32_t step)
{
    struct dice branches = {step};
    for (const struct line *line = script->lines; line < script->lines + script->length; line++)
        if ((step + 1) % line->period == 0 && !(line->is_branch && one_in(&branches, 3)))
            play_line(line, actor, step);
    /* The next step may be another thread's. */
    actor_vacate(actor, PER_THREAD);
}
