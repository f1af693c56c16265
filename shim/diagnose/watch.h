/* The engine's observer: it writes down what the program does, for the tracker. Any thread may
 * call. */
#pragma once

#include "shim/diagnose/events.h"

/* Becomes the observer, if a dump or observe mode asks for it. */
void watch_start(void);
void watch_finish(void);

/* Call before each asynchronous copy. `from` is 0 for a memset. */
void watch_note_transfer(uint64_t to, uint64_t from, uint64_t bytes);

/* Adds the steps in which it was made and freed, or 0 where they are not known. */
struct dated_allocation watch_date(const struct allocation *allocation);
