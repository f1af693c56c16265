/* The processes that this one descends from, as /proc shows them. */
#pragma once

#include <sys/types.h>

/* The nearest that was not started with `variable` in its environment, or whose environment we may
 * not read. That is the one which set it. 0 if there is none, as inside a container. */
pid_t ancestors_find_setter(const char *variable);
