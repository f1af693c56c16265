/* The dialect of the test kernels, which nvcc compiles for a GPU and C for the simulated driver.
 *
 *   KERNEL(name, (type, parameter), ...) { ... }   BARE_KERNEL(name) has no parameters
 *   GLOBAL(type, name); CONSTANT(type, name);      module variables, read as VARIABLE(name)
 *   FOR_THREADS(i, n) statement                    thread i of the grid runs it, if i < n
 *   USES(pointer, count)                           the access that the simulator should check
 *
 * On the simulator a body runs once for the whole grid, so all its effects belong in FOR_THREADS,
 * and threads must not depend on each other. */
#pragma once

#include <stdint.h>

#include "tests/sim/each.h"

#define KERNEL_DECLARE(n, parameter) KERNEL_TYPE_AND_NAME parameter
#define KERNEL_TYPE_AND_NAME(type, name) type name // NOLINT(bugprone-macro-parentheses)

#ifdef __CUDACC__

#define DEVICE_FUNCTION static __device__ inline
#define KERNEL(name, ...) extern "C" __global__ void name(EACH(KERNEL_DECLARE, COMMA, __VA_ARGS__))
#define BARE_KERNEL(name) extern "C" __global__ void name()
#define GLOBAL(type, name) __device__ type name
#define CONSTANT(type, name) __constant__ type name
#define VARIABLE(name) name
#define USES(pointer, count) (void)0

#define BLOCK_THREADS (blockDim.x * blockDim.y * blockDim.z)
#define GRID_BLOCKS (gridDim.x * gridDim.y * gridDim.z)
#define SHARED_BYTES shared_bytes()
#define CLUSTER_BLOCKS cluster_blocks()
#define CARVEOUT 0 /* no register has these two */
#define CACHE_CONFIG 0
#define FOR_THREADS(i, n) if (const uint32_t i = thread_index(); i < (n))

DEVICE_FUNCTION uint32_t thread_index()
{
    uint32_t block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    uint32_t thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    return block * BLOCK_THREADS + thread;
}

DEVICE_FUNCTION uint32_t shared_bytes()
{
    uint32_t bytes;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
    return bytes;
}

DEVICE_FUNCTION uint32_t cluster_blocks()
{
    uint32_t blocks = 1;
#if __CUDA_ARCH__ >= 900
    asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(blocks));
#endif
    return blocks;
}

/* What a kernel must do first if it may be launched before the one ahead of it has ended. */
DEVICE_FUNCTION void await_previous_kernel()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

DEVICE_FUNCTION uint64_t kernel_pause()
{
    uint64_t nanoseconds;
    __nanosleep(1000);
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return nanoseconds;
}

DEVICE_FUNCTION uint32_t flag_load(const uint32_t *flag)
{
    uint32_t value = *(const volatile uint32_t *)flag;
    __threadfence_system();
    return value;
}

DEVICE_FUNCTION void flag_store(uint32_t *flag, uint32_t value)
{
    __threadfence_system();
    *(volatile uint32_t *)flag = value;
}

#else

#include "tests/sim/code.h"

#define KERNEL_SECOND(type, name) name
#define KERNEL_MEMBER(n, parameter) KERNEL_TYPE_AND_NAME parameter;
#define KERNEL_READ(n, parameter) packed->KERNEL_SECOND parameter
#define KERNEL_PLACE(n, parameter)                                     \
    {                                                                  \
        offsetof(layout, KERNEL_SECOND parameter),                     \
            sizeof(__typeof__(((layout *)0)->KERNEL_SECOND parameter)) \
    }
#define KERNEL_LAUNCH __attribute__((unused)) const struct launch *launch

/* The driver lays parameters out as C lays out a struct. */
#define KERNEL(name, ...)                                                                         \
    static void name(KERNEL_LAUNCH, EACH(KERNEL_DECLARE, COMMA, __VA_ARGS__));                    \
    struct name##_arguments {                                                                     \
        EACH(KERNEL_MEMBER, NOTHING, __VA_ARGS__)                                                 \
    };                                                                                            \
    static void name##_run(const struct launch *launch, const void *arguments)                    \
    {                                                                                             \
        const struct name##_arguments *packed = arguments;                                        \
        name(launch, EACH(KERNEL_READ, COMMA, __VA_ARGS__));                                      \
    }                                                                                             \
    __attribute__((constructor)) static void name##_add(void)                                     \
    {                                                                                             \
        typedef struct name##_arguments layout;                                                   \
        static const struct parameter places[] = {EACH(KERNEL_PLACE, COMMA, __VA_ARGS__)};        \
        static struct kernel_code code = {#name, name##_run, places, EACH_COUNT(__VA_ARGS__), 0}; \
        code_add_kernel(&code);                                                                   \
    }                                                                                             \
    static void name(KERNEL_LAUNCH, EACH(KERNEL_DECLARE, COMMA, __VA_ARGS__))

#define BARE_KERNEL(name)                                              \
    static void name(KERNEL_LAUNCH, const void *none);                 \
    __attribute__((constructor)) static void name##_add(void)          \
    {                                                                  \
        static struct kernel_code code = {#name, name, NULL, 0, NULL}; \
        code_add_kernel(&code);                                        \
    }                                                                  \
    static void name(KERNEL_LAUNCH, __attribute__((unused)) const void *none)

#define GLOBAL(type, name)                                                   \
    static struct variable name##_variable = {#name, sizeof(type), 0, NULL}; \
    __attribute__((constructor)) static void name##_add(void)                \
    {                                                                        \
        code_add_variable(&name##_variable);                                 \
    }                                                                        \
    typedef type name##_type
#define CONSTANT GLOBAL
#define VARIABLE(name) (*(name##_type *)(launch->variables + name##_variable.offset))

#define DEVICE_FUNCTION static inline
#define USES(pointer, count) \
    kernel_uses(pointer, (size_t)(count) * sizeof *(pointer), _Alignof(__typeof__(*(pointer))))

#define BLOCK_THREADS ((uint32_t)volume(launch->shape.block))
#define GRID_BLOCKS ((uint32_t)volume(launch->shape.grid))
#define SHARED_BYTES (launch->shape.shared_bytes)
#define CLUSTER_BLOCKS ((uint32_t)volume(launch->shape.cluster))
#define CARVEOUT ((uint32_t)launch->shape.carveout)
#define CACHE_CONFIG ((uint32_t)launch->shape.cache_config)
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define FOR_THREADS(i, n) for (uint32_t i = 0, end = threads_below(launch, n); i < end; i++)

DEVICE_FUNCTION uint32_t threads_below(const struct launch *launch, uint32_t limit)
{
    uint64_t threads = volume(launch->shape.grid) * volume(launch->shape.block);
    return threads < limit ? (uint32_t)threads : limit;
}

#define await_previous_kernel() (void)0
#define flag_load(flag) __atomic_load_n(flag, __ATOMIC_ACQUIRE)
#define flag_store(flag, value) __atomic_store_n(flag, value, __ATOMIC_RELEASE)

#endif
