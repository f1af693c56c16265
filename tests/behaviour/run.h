/* Runs a program with or without the library, and collects all that it leaves behind. */
#pragma once

#include <stdbool.h>

/* A sanitizer makes each run several times slower, so the tests then make fewer. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define IS_SANITISED true
#else
#define IS_SANITISED false
#endif

struct command {
    const char *program; /* absolute, or relative to the build directory */
    const char *arguments[8];
    const char *environment; /* "NAME=value NAME=value": it overrides all that is set here */
    bool with_library;
    bool with_dump;
    bool on_gpu;   /* rather than on the simulated driver */
    int timeout_s; /* 0 for the default */
};

/* Each text is empty if the program did not write it. */
struct run {
    int status; /* the exit status, 128 plus a signal, or RUN_TIMED_OUT */
    char *out, *err;
    char *stats, *dump; /* CGSHIM_STATS and CGSHIM_DUMP, of the first process only */
    char *calls;        /* SIM_CALLS */
};

enum {
    RUN_TIMED_OUT = -1
};

/* The caller's own CGSHIM_* and SIM_* variables are not passed on. Safe in several threads. */
struct run run_command(struct command command);
void run_free(struct run *run);

/* A number in the stats, such as "replayed" or "direct.warmup". 0 if it is not there. */
long run_stat(const struct run *run, const char *path);

/* The sum of an object's numbers, such as those of "direct". */
long run_stat_sum(const struct run *run, const char *object);

bool run_passed_through(const struct run *run);

/* How often the simulated driver's function of this export name was called. */
long run_calls(const struct run *run, const char *name);

/* Like asprintf, but it returns the text. */
char *format(const char *pattern, ...) __attribute__((format(printf, 1, 2)));

/* Found from this executable, which lies two levels down: the directory may have been moved. */
char *build_path(const char *relative);
