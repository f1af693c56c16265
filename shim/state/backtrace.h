/* Call stacks for CGSHIM_BACKTRACE. Any thread may call these. */
#pragma once

#include "shim/report/json.h"

/* The caller's stack, which is never freed, or NULL if no more can be kept. It may take the
 * loader's lock, so hold no lock of ours. */
const struct backtrace *backtrace_here(void);

void backtrace_write(struct json *json, const char *key, const struct backtrace *stack);
