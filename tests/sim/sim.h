/* What every part of the simulated driver shares.
 *
 * One lock guards all state. entry.c takes it around each call and passes the call on to the
 * sim_ function of the same name. It is dropped only to wait, and to run code of the program's. */
#pragma once

/* Makes cuda.h declare each ABI under its export name. */
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "tests/sim/each.h"
#include "tests/sim/future.h"
#include "util/table.h"

#define LENGTH(array) (sizeof(array) / sizeof *(array))

#define REQUIRE(condition, error) \
    do {                          \
        if (!(condition))         \
            return (error);       \
    } while (0)

#define TRY(call)                  \
    do {                           \
        CUresult tried = (call);   \
        if (tried != CUDA_SUCCESS) \
            return tried;          \
    } while (0)

/* The rows of api.def reduce to ENTRY and VARIANT, which each reader of that file defines. */
#define API_PARAMETER(n, type) type a##n // NOLINT(bugprone-macro-parentheses)
#define API_ARGUMENT(n, type) a##n
#define API_PARAMETERS(...) (EACH(API_PARAMETER, COMMA, __VA_ARGS__))
#define API_ARGUMENTS(...) (EACH(API_ARGUMENT, COMMA, __VA_ARGS__))
#define EARLY_CALL(name, version, ...) \
    ENTRY(name, version, ANY_TIME, API_PARAMETERS(__VA_ARGS__), API_ARGUMENTS(__VA_ARGS__))
#define CALL(name, version, ...) \
    ENTRY(name, version, AFTER_INIT, API_PARAMETERS(__VA_ARGS__), API_ARGUMENTS(__VA_ARGS__))
#define STREAM_CALL(name, suffix, version, ...) \
    CALL(name, version, __VA_ARGS__)            \
    VARIANT(name, suffix, API_PARAMETERS(__VA_ARGS__), API_ARGUMENTS(__VA_ARGS__))

#define ENTRY(name, version, when, parameters, arguments) CUresult sim_##name parameters;
#define VARIANT(name, suffix, parameters, arguments)
#include "tests/sim/api.def"
#undef ENTRY
#undef VARIANT

enum {
    MAX_DEVICES = 8
};

/* The SIM_* environment variables; README.md describes them. */
struct settings {
    int driver_version;
    int devices;
    size_t memory_bytes;
    size_t queue_depth;
    uint64_t launch_ns;
    unsigned upload_us;
    bool exit_drops_work;
    bool instantiate_waits;
    bool skip_kernels;
    bool host_page_tables;
    const char *calls_file;
    const char *lingering;      /* the name of a function, or "" */
    const char *wrong_in_graph; /* the name of a kernel, or "" */
    struct {
        char name[64];
        uint64_t first, last;
        CUresult error;
    } fail;
};

extern struct settings settings;
void settings_read(void);

extern pthread_mutex_t driver_lock;
extern bool driver_exiting;

/* The calling thread. */
extern _Thread_local struct caller {
    uint64_t id;
    bool per_thread_default; /* it came through a _ptsz or _ptds entry */
    bool is_stream;          /* it is one of ours, so a call comes from a host function */
} caller;

/* Numbers that rise and never repeat. */
uint64_t next_serial(void);

/* Zeroed host memory. The simulator does not outlive a lack of it. */
void *must_allocate(size_t bytes);

uint64_t now_ns(void);

/* Device memory is host memory, at the same address. */
static inline void *host_view(CUdeviceptr address)
{
    return (void *)(uintptr_t)address;
}
