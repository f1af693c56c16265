/* The table of driver functions, which is generated from api.txt, and look-ups in it. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "api_table.h"
#include "shim/hooks/trampolines.h"
#include "shim/report/counters.h"

typedef void (*api_function)(void);

/* The classes of api.txt. */
enum api_class {
    API_PASS,
    API_FLUSH,
    API_STREAM,
    API_WAIT,
    API_ALLOC,
    API_LOAD,
    API_RESET,
    API_NOGRAPH,
    API_SHARES,
    API_HOOK,
    API_VITAL,
    API_COUNTS,
    API_ENTRY,
    API_UNSAFE, /* unknown, and may change state that holding depends on */
    API_GRAPH,  /* unknown, and may change a graph of the program's */
};

struct api {
    _Atomic(api_function) real;
    bool per_thread;
    enum api_class class;
    struct flush_cause cause; /* named as cuGetProcAddress names it */
    const char *symbol;
    int since;
    api_function wrapper;
};

/* The rows of api.txt by name and version, then spare rows for functions that it lacks. */
extern struct api api_table[API_KNOWN + API_SPARE];

struct api *api_find_symbol(const char *symbol);

/* The newest known ABI that cuGetProcAddress could give for these arguments. */
struct api *api_find_version(const char *name, int version, bool per_thread);
