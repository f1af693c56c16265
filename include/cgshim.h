/* What a program or its allocator can tell cgshim. For C and C++; any thread may call.
 *
 * There is nothing to link, except -ldl before glibc 2.34. In a process that runs without cgshim,
 * every call does nothing. */
#ifndef CGSHIM_H
#define CGSHIM_H

#include <dlfcn.h>
#include <stddef.h>

/* Later versions only add members at the end of struct cgshim_api, and flags. */
#define CGSHIM_API_VERSION 1

/* If the block is allocated during a stream capture, then after its free the allocator gives that
 * memory to nothing but captures, for as long as the graph lives. */
#define CGSHIM_BLOCK_GRAPH_POOL 1U

/* The library exports one of these, named cgshim_api_table, for languages that cannot include this
 * header. */
struct cgshim_api {
    unsigned version;
    void (*block_allocated)(const void *base, size_t size, unsigned flags);
    void (*block_freed)(const void *base);
    void (*pause)(void);
    void (*resume)(void);
};

/* Never null. Its version is 0 in a process that runs without cgshim. The first call in each source
 * file takes the dynamic loader's lock, so a pool should make it before it takes its own. */
static inline const struct cgshim_api *cgshim_get_api(void)
{
    static const struct cgshim_api absent = {0, NULL, NULL, NULL, NULL};
    static const struct cgshim_api *known;
    const struct cgshim_api *api = __atomic_load_n(&known, __ATOMIC_RELAXED);

    if (api)
        return api;
    /* A null handle is RTLD_DEFAULT, which strict C modes do not declare. */
    api = (const struct cgshim_api *)dlsym(NULL, "cgshim_api_table");
    if (!api) {
        dlerror();
        api = &absent;
    }
    __atomic_store_n(&known, api, __ATOMIC_RELAXED);
    return api;
}

/* A pool has handed out part of the memory that it got from CUDA: device, managed or pinned.
 * Blocks do not nest, so of two pools on top of each other only the upper one should report. */
static inline void cgshim_block_allocated(const void *base, size_t size, unsigned flags)
{
    const struct cgshim_api *api = cgshim_get_api();

    if (api->block_allocated)
        api->block_allocated(base, size, flags);
}

/* Call this before another thread can be given the block's memory. */
static inline void cgshim_block_freed(const void *base)
{
    const struct cgshim_api *api = cgshim_get_api();

    if (api->block_freed)
        api->block_freed(base);
}

/* Gives all held work to the driver, and holds no more in any thread until cgshim_resume(). Pauses
 * nest. */
static inline void cgshim_pause(void)
{
    const struct cgshim_api *api = cgshim_get_api();

    if (api->pause)
        api->pause();
}

static inline void cgshim_resume(void)
{
    const struct cgshim_api *api = cgshim_get_api();

    if (api->resume)
        api->resume();
}

#endif
