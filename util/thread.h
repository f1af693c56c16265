/* Starts a thread of cgshim's own. */
#pragma once

#include <stdbool.h>

/* It is detached, and none of the program's signals is delivered to it. */
bool thread_start(void *(*run)(void *), void *argument, const char *name);
