/* Notices launches that come so far apart that holding them cannot pay. Each would save a few
 * microseconds, and keep the GPU waiting for hundreds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zero is new. */
struct gaps {
    uint64_t began_ns; /* of this window */
    uint32_t ops;      /* in it */
    uint32_t slow_windows;
};

/* For the next operation. It reads the clock only once in a window of several. */
bool gaps_are_long(struct gaps *gaps, uint64_t (*clock_ns)(void));

/* Time spent waiting for the GPU says nothing of the program's pace. */
static inline void gaps_note_wait(struct gaps *gaps)
{
    gaps->ops = 0;
}
