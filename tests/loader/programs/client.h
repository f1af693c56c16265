/* A small CUDA program whose driver functions come by whichever route a test chooses. */
#pragma once

#include <cuda.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/loader/programs/workload.h"

/* The simulated driver ignores it, but cgshim replays only kernels whose code it has read. */
#define CLIENT_IMAGE ".version 8.0 .entry stir() {} .entry twist() {} .entry fill() {}"

#define CHECK(condition)                                                             \
    do {                                                                             \
        if (!(condition)) {                                                          \
            fprintf(stderr, "%s:%d: %s is false\n", __FILE__, __LINE__, #condition); \
            exit(1);                                                                 \
        }                                                                            \
    } while (0)

#define CHECK_CUDA(call) CHECK((call) == CUDA_SUCCESS)

/* FUNCTION(field, name, version). Expanded, the name is that of the export, as cuda.h renames it.
 */
#define CLIENT_FUNCTIONS(FUNCTION)                           \
    FUNCTION(init, cuInit, 2000)                             \
    FUNCTION(retain_context, cuDevicePrimaryCtxRetain, 7000) \
    FUNCTION(set_context, cuCtxSetCurrent, 4000)             \
    FUNCTION(load_module, cuModuleLoadData, 2000)            \
    FUNCTION(get_function, cuModuleGetFunction, 2000)        \
    FUNCTION(allocate, cuMemAlloc, 3020)                     \
    FUNCTION(set_words, cuMemsetD32, 3020)                   \
    FUNCTION(launch, cuLaunchKernel, 4000)                   \
    FUNCTION(synchronize, cuStreamSynchronize, 2000)         \
    FUNCTION(copy_to_host, cuMemcpyDtoH, 3020)

struct client {
#define FIELD(field, name, version) __typeof__(name) *(field);
    CLIENT_FUNCTIONS(FIELD)
#undef FIELD
    CUcontext context;
    CUfunction kernel;
    CUdeviceptr data;
};

void *open_driver(int flags);

/* Fills in the functions by dlsym. */
void client_find_in(struct client *client, void *handle);

void client_start(struct client *client);
void client_launch(const struct client *client, uint32_t salt);

/* The launches of one step, with no sync after them. */
void client_launch_step(const struct client *client);

/* STEPS steps, with a sync after each. */
void client_loop(const struct client *client);

uint32_t client_checksum(const struct client *client);

/* Starts, loops and prints the checksum. */
void client_run(struct client *client);
