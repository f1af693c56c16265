/* The table of library functions, which is generated from calls.txt. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "library_table.h"
#include "util/spin.h"

enum library {
    LIBRARY_BLAS,
    LIBRARY_LT,
    LIBRARY_DNN,
    LIBRARY_COUNT
};

/* The classes of calls.txt. */
enum call_class {
    CALL_CALL,
    CALL_QUERY,
    CALL_SET,
    CALL_FORGET,
    CALL_HOOK,
    CALL_GETTER,
    CALL_PASS,
    CALL_STOP,
    CALL_LOGS,
};

/* Every function's arguments travel as an array of 64-bit words. Its status is 0 for success. */
struct library_call {
    _Atomic(void *) real;
    atomic_bool has_differed; /* from what was remembered of it */
    uint8_t scalar_size, real_size;
    enum library library;
    enum call_class class;
    const char *symbol;
    const char *letters;
    int (*caller)(void *real, const uint64_t *args);
    void *wrapper;
};

extern struct library_call library_table[LIBRARY_ROWS];

#define LIBRARY_ROW(symbol) (&library_table[LIBRARY_INDEX_##symbol])

/* Calls the library's own function, which must have been found. */
#define LIBRARY_CALL(symbol, ...) library_call_real(LIBRARY_ROW(symbol), (uint64_t[]){__VA_ARGS__})

static inline void *library_real(const struct library_call *call)
{
    void *real;

    /* It is set before any slot leads to us, but the program loads its slot with no barrier. */
    while (UNLIKELY(!(real = call->real)))
        spin_relax();
    return real;
}

static inline int library_call_real(const struct library_call *call, const uint64_t *args)
{
    return call->caller(library_real(call), args);
}

static inline uint64_t word_of_double(double value)
{
    uint64_t word;

    memcpy(&word, &value, sizeof word);
    return word;
}

static inline double double_of_word(uint64_t word)
{
    double value;

    memcpy(&value, &word, sizeof value);
    return value;
}
