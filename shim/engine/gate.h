/* While the gate is closed nothing is held: every operation flushes and is forwarded. */
#pragma once

#include "shim/engine/op.h"

/* Closings nest. REASON_MODE and REASON_DISABLED are never undone. */
void gate_close(enum reason reason);
void gate_open(enum reason reason);

/* Closes it for good, with one warning. `why` completes "passing everything through: ". Returns
 * whether this call did it. */
bool gate_stop(const char *why);

/* Why the gate is closed, or REASON_NONE. It is only sure to stay so under the queue lock. */
enum reason gate_reason(void);

/* Changes whenever it closes or opens. What was learnt from the driver across a change may be out
 * of date. */
uint64_t gate_epoch(void);

/* Whether a capture of the program's is under way. */
bool gate_is_capturing(void);
