/* The path of a launch is inlined into one function, up to the calls that are marked as slow. */
#pragma once

#define FAST_PATH __attribute__((flatten))
#define SLOW_PATH __attribute__((noinline))

/* A fast path that callers share, instead of each inlining its own. */
#define SHARED_FAST_PATH __attribute__((flatten, noinline))
