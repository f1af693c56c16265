/* While the gate is closed nothing is held: every operation flushes and is forwarded. */
#pragma once

#include "shim/queue/op.h"

/* Closings nest. REASON_MODE and REASON_DISABLED are never undone. */
void bypass_begin(enum reason reason);
void bypass_end(enum reason reason);

/* Closes it for good, with one warning. `why` completes "passing everything through: ". Returns
 * whether this call did it. */
bool bypass_for_good(const char *why);

/* Why the gate is closed, or REASON_NONE. It is only sure to stay so under the queue lock. */
enum reason bypass_reason(void);

/* Changes whenever it closes or opens. What was learnt from the driver across a change may be out
 * of date. */
uint64_t bypass_epoch(void);

/* Whether a capture of the program's is under way. */
bool bypass_is_capturing(void);
