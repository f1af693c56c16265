/* The real dynamic loader, and the real driver as it knows it.
 *
 * All of this takes the loader's lock, under which a library's constructor may be calling CUDA. So
 * it must never be called with a lock of ours held. None of it leaves an error for dlerror(). */
#pragma once

#include <stdbool.h>

#define LOADER_CUPTI "libcupti"

/* Safe before libc, or a sanitizer, is initialised. */
#define EARLY __attribute__((no_sanitize("address", "thread", "undefined")))

/* The C library's own dlsym, called from here. */
void *loader_dlsym(void *handle, const char *name);

/* Where a call of ours would have gone without us: to another preload, or to the C library. */
void *loader_next_dlsym(void);
void *loader_next_dlopen(void);
void *loader_next_dlmopen(void);

/* As loader_dlsym(), but leaves no error. */
void *loader_find(void *handle, const char *name);

/* A handle on an object that is loaded already, or NULL. It stays loaded until dlclose(). */
void *loader_open_loaded(const char *path);

/* What the loaded object at `path` or its dependencies define, unless that is our own export. The
 * path may be NULL. */
void *loader_find_in(const char *path, const char *name);

/* NULL unless the driver is loaded. */
void *loader_driver_symbol(const char *name);
void loader_load_driver(void);

/* The path of the object that holds `address`, or NULL. */
const char *loader_path_of(const void *address);

bool loader_is_ours(const void *address);
bool loader_is_program(const void *address);
bool loader_is_driver(const char *path);
bool loader_is_cupti(const char *path);

/* False for NULL. Safe before libc is initialised. */
bool loader_name_starts_with(const char *name, const char *prefix);

/* Whether it is spelt like a driver function: cuInit, but not cublasCreate or cudaMalloc. */
bool loader_is_driver_name(const char *name);

/* The driver, its companions and its profiling library, whose own calls we leave alone. */
bool loader_is_below_us(const char *path);
