// How a multiprocessor's memory is split between cache and shared memory shows only in how many
// blocks fit on it at once. This kernel counts them.
#pragma once

#include "examples/common.cuh"

constexpr int BLOCKS = 2048, BLOCK_BYTES = 20 << 10;
constexpr int MOST_MULTIPROCESSORS = 1024, STAY_CYCLES = 40000;

__device__ int resident[MOST_MULTIPROCESSORS];

__global__ void count_neighbours(int *most)
{
    unsigned multiprocessor;
    asm("mov.u32 %0, %%smid;" : "=r"(multiprocessor));
    atomicMax(most, atomicAdd(&resident[multiprocessor], 1) + 1);
    for (long long end = clock64() + STAY_CYCLES; clock64() < end;)
        ;
    // Its result is used, so that the block cannot end before it has left the count.
    atomicMax(most, atomicSub(&resident[multiprocessor], 1));
}
