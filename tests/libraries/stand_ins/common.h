/* What the stand-in libraries share. They do no arithmetic: a call hashes all that a real library
 * could depend on into its output, so that a recording played for the wrong call always shows. */
#pragma once

#include "tests/libraries/libraries.h"
#include "tests/programs/program.h"
#include "util/hash.h"

/* A hash of any number of integers. */
#define SALT(...) hash_bytes(0, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

/* Addresses differ from run to run, so a salt has the order in which they were first met. */
uint64_t stand_in_place(uint64_t address);

/* Its own module, loaded at the first call. */
struct job stand_in_job(CUstream stream, CUdeviceptr output);

/* stir_by_shape, from the same module. */
extern CUfunction stand_in_by_shape;

/* Mixes the input into the output, if there is one. */
void stand_in_read(CUstream stream, CUdeviceptr output, CUdeviceptr input);

/* Mixes the salt into the output, and then reads the input. */
int stand_in_launch(CUstream stream, CUdeviceptr output, CUdeviceptr input, uint64_t salt);

/* A scalar on the device is read by a kernel, so its value is no part of a salt. */
uint64_t stand_in_scalar(int pointer_mode, const void *scalar, size_t size);

/* The variable holds "MAJOR.MINOR". */
int stand_in_property(const char *variable, const char *usual, int which, int *value);

static inline bool has_quirk(const char *name)
{
    const char *quirk = getenv("STAND_IN_QUIRK");

    return quirk && strcmp(quirk, name) == 0;
}
