/* Call stacks, in Python and in native code. Any thread may call these. */
#pragma once

#include "shim/report/json.h"
#include "shim/state/frames.h"

/* The caller's stack, which is never freed, or NULL. It has native frames under CGSHIM_BACKTRACE,
 * or with a dump in a process that began with no Python. It may take the loader's lock, so hold no
 * lock of ours. */
const struct backtrace *backtrace_here(void);

/* `stack` may be NULL in both of these. */

/* The innermost Python frame that is the user's own, or else the innermost, or NULL. */
const struct frame *backtrace_line(const struct backtrace *stack);

/* Adds its fields to the object that is open. */
void backtrace_write(struct json *json, const struct backtrace *stack);
