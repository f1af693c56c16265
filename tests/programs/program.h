/* What the test programs share. They use only the driver API, know nothing of cgshim, run alike on
 * the simulated driver and on a GPU, and print the same text every time. */
#pragma once

#include <cuda.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/programs/kernels/types.h"

enum {
    WORDS = 256, /* in a buffer */
    BYTES = WORDS * sizeof(uint32_t),
    BLOCK = 64,
    BLOCKS = WORDS / BLOCK,
    CHAIN = 12, /* launches in job_chain */
    STEPS = 160,
};

/* These end the program with status 1 unless all is well. */
#define CHECK(call) check_result(call, #call, __FILE__, __LINE__)
#define EXPECT(condition) check_truth(condition, #condition, __FILE__, __LINE__)
void check_result(CUresult result, const char *call, const char *file, int line);
void check_truth(bool holds, const char *condition, const char *file, int line);

/* Prints "label: CODE". */
void show(const char *label, CUresult result);

/* Makes the device's primary context current. */
CUcontext open_device(int ordinal);

/* The test kernels, for cuModuleLoadData or cuLibraryLoadData. */
const void *kernel_image(void);

/* An image that the build has left beside the test programs. */
const char *image_path(const char *name);
const void *map_image(const char *name);

/* WORDS words of device memory, filled from the salt. It waits for the whole context. */
CUdeviceptr new_buffer(uint32_t salt);

/* Zeroed pinned memory, which a device sees at the same address. */
uint32_t *new_pinned(size_t words);

CUstream new_stream(unsigned flags);
CUevent new_event(unsigned flags);
pthread_t start_thread(void *(*run)(void *), void *argument);

/* Changes an attribute of the stream that affects its launches. */
void set_remote_domain(CUstream stream);

uint32_t hash_words(uint32_t hash, const uint32_t *words, size_t count);

/* Waits for the context, and prints a hash of WORDS words. */
void print_buffer(const char *label, CUdeviceptr buffer);

uint64_t clock_now_ns(void);

/* A default event's first record may begin a timed region, in which no graph is built. Sleeping
 * through that keeps the share of replays the same on a fast machine and a slow one. */
void outlast_timed_region(void);

/* Polls with no CUDA call until the flag reaches the value. Gives up after SPIN_LIMIT_NS. */
void spin_until(const uint32_t *flag, uint32_t value);

/* Kernel arguments: a list of pointers to values, and such a pointer to a temporary. */
#define ARGS(...) ((void *[]){__VA_ARGS__})
#define U32(value) (&(uint32_t){(value)})
#define ADDRESS(value) (&(CUdeviceptr){(CUdeviceptr)(value)})

/* A stream, a buffer to work on, and a module of its own. */
struct job {
    CUcontext context;
    CUmodule module;
    CUfunction stir, twist, absorb;
    CUstream stream;
    CUdeviceptr data;
};

/* In the current context, or else on device 0. The stream is non-blocking. */
struct job job_create(void);

/* Loads a fresh module for the job. */
void job_load(struct job *job);
void job_load_image(struct job *job, const void *image);

/* The same job, on another stream or another buffer. */
struct job job_on(struct job job, CUstream stream);
struct job job_with(struct job job, CUdeviceptr data);

/* The same functions, with a new stream and a new buffer. */
struct job job_sibling(struct job job, unsigned stream_flags, uint32_t salt);

CUfunction job_kernel(struct job job, const char *name);

/* Launches a thread for each of WORDS words. */
CUresult job_try(struct job job, CUfunction function, void **arguments);
#define LAUNCH(job, function, ...) CHECK(job_try(job, function, ARGS(__VA_ARGS__)))

/* For kernels with the parameters of stir. */
#define STIR_ARGS(job, salt) ARGS(&(job).data, U32(WORDS), U32(salt))

/* The same dimensions, for cuLaunchKernelEx. */
CUlaunchConfig job_config(struct job job, CUlaunchAttribute *attributes, unsigned count);

/* From a library of its own, which stays loaded. */
CUkernel new_library_kernel(const char *name);

/* For stir_by_shape. */
CUresult launch_shaped(struct job job, CUfunction function, CUlaunchConfig config);
void launch_shaped_chain(struct job job, CUfunction function, CUlaunchConfig config);

/* CHAIN launches whose result depends on their order. */
void job_chain(struct job job, uint32_t salt);

/* Mixes another buffer into the job's. */
void job_absorb(struct job job, CUdeviceptr input);

/* Further work on `later` waits for what `earlier` has been given so far. */
void job_follow(struct job later, struct job earlier, CUevent event);

void job_sync(struct job job);
void job_print(struct job job);

/* Repeats its body often enough to be captured, and waits for the job's stream after each time. */
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define FOR_STEPS(job, step) for (uint32_t step = 0; step < STEPS; job_sync(job), step++)

/* STEPS steps of one chain each. */
void job_repeat(struct job job);
