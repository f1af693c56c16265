/* Making a call's key and following its setters costs about a quarter of what skipping it saves. So
 * where few calls repeat, they are looked up without their operands. If few repeat even then, every
 * wrapper just jumps to its library for a while. Any thread may call these. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

enum {
    SKIP_LONGEST_LOOP = 16384 /* distinct calls; a longer one never seems to repeat */
};

/* It counts the starts and ends of back-offs. Setters go unseen during one, so what was learnt in
 * another phase must not be used. Relaxed loads do: the program orders a handle's calls. */
extern atomic_uint skip_backoff_changes;

static inline unsigned skip_backoff_phase(void)
{
    return atomic_load_explicit(&skip_backoff_changes, memory_order_relaxed);
}

static inline bool skip_backoff_is_on(void)
{
    return skip_backoff_phase() % 2;
}

/* Whether calls are to be looked up without their operands. */
bool skip_backoff_relocates(void);

/* For calls that do work and are looked up: one that was made in vain, at so many times the cost of
 * a look-up, and one whose skipping was pure gain. The first may begin a back-off. */
void skip_backoff_note_loss(int cost);
void skip_backoff_note_gain(void);

/* For each call that could have been looked up during one. It may end it. */
void skip_backoff_note_passed(void);
