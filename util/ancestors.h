/* The processes that this one descends from, as /proc shows them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    MOST_GENERATIONS = 64
};

struct ancestor {
    pid_t pid;
    pid_t parent;
    uint64_t start; /* tells it from an earlier process with its id */
};

/* Leaves `process` alone if /proc does not say. */
bool ancestors_read(pid_t pid, struct ancestor *process);

/* Whether the process was started with `variable` set: to `value`, or to anything if that is NULL.
 * False if we may not read its environment. */
bool ancestors_began_with(pid_t pid, const char *variable, const char *value);

/* The nearest that was not started with `variable` in its environment, or whose environment we may
 * not read. That is the one which set it. 0 if there is none, as inside a container. */
pid_t ancestors_find_setter(const char *variable);
