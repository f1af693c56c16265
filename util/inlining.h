/* The path of a launch is inlined into one function, up to the calls that are marked as slow. Such
 * functions are laid out together. */
#pragma once

#define FAST_PATH __attribute__((flatten, hot))
#define SLOW_PATH __attribute__((noinline))

/* For calls and branches that few launches take. Their code is laid out of the way: a framework
 * evicts our branches from the processor between launches, so each that is taken costs. */
#define RARE_PATH __attribute__((cold, noinline))

/* Plain __builtin_expect means nine times in ten, so after the path's many tests its end would be
 * compiled as rare. */
#define UNLIKELY(condition) __builtin_expect_with_probability(!!(condition), 0, 0.999)
#define LIKELY(condition) __builtin_expect_with_probability(!!(condition), 1, 0.999)

/* A fast path that callers share, instead of each inlining its own. */
#define SHARED_FAST_PATH __attribute__((flatten, hot, noinline))

/* For a variable that a fast path reads, and that seldom changes. These are laid out together, so
 * they take few pages and lie apart from most of what is written often. */
#define READ_MOSTLY __attribute__((section(".read_mostly")))
