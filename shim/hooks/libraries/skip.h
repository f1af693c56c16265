/* Where every library call that can be remembered enters. */
#pragma once

#include "shim/hooks/libraries/rows.h"

int skip_or_call(struct library_call *call, const uint64_t *args);
