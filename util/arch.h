/* The instructions that C has no name for, on each architecture. */
#pragma once

#include <stdint.h>

#if defined(__x86_64__)

/* A short delay in a loop that waits for another core. */
static inline void arch_relax(void)
{
    __builtin_ia32_pause();
}

/* A counter of unknown rate, read without waiting for earlier instructions. */
static inline uint64_t arch_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

/* Fetches a cache line in order to write it. __builtin_prefetch() fetches it for reading, unless
 * the whole build asks for a newer processor. */
static inline void arch_claim_line(const void *address)
{
    __asm__("prefetchw %0" : : "m"(*(const char *)address));
}

#elif defined(__aarch64__)

/* Not yield, which takes no time on a core with one thread. */
static inline void arch_relax(void)
{
    __asm__ volatile("isb");
}

static inline uint64_t arch_ticks(void)
{
    uint64_t ticks;

    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

static inline void arch_claim_line(const void *address)
{
    __builtin_prefetch(address, 1);
}

#else
#error "cgshim runs on x86-64 and aarch64"
#endif
