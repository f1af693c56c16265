/* The kernels that the program has asked about, and whose code is therefore loaded. Forgetting one
 * costs a flush. Any thread may call these. */
#pragma once

#include <stdbool.h>

/* Returns whether it is new to the current context. `owner` is a kernel's handle, or the module
 * that `name` is looked up in. */
bool loaded_note(const void *owner, const char *name);
void loaded_forget(void);
