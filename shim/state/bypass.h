/* During a bypass nothing new is held: every operation flushes and is forwarded. None of this takes
 * a lock. A holder checks under its queue's lock, so whoever begins a bypass and then takes that
 * lock knows that no more is being added. */
#pragma once

#include <stdbool.h>

#include "shim/report/counters.h"

/* Bypasses nest. One for REASON_MODE or REASON_DISABLED never ends. */
void bypass_begin(enum reason reason);
void bypass_end(enum reason reason);

/* With one warning. `why` completes "passing everything through: ". Returns whether this call was
 * the first. */
bool bypass_for_good(const char *why);

/* The weightiest reason in force, or REASON_NONE. */
enum reason bypass_reason(void);
bool bypass_is_on(void);

/* Whether a capture of the program's is under way. */
bool bypass_is_capturing(void);

/* Advances whenever a bypass begins or ends. What was learnt from the driver in an earlier epoch
 * may be out of date. */
uint64_t bypass_epoch(void);
void bypass_advance_epoch(void);
