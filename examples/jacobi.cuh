// Jacobi sweeps over a square plate whose top edge grows warmer.
#pragma once

#include "common.cuh"

constexpr int PLATE_SIDE = 256;
constexpr int PLATE_CELLS = PLATE_SIDE * PLATE_SIDE;

// The top edge never settles, so a sweep that is lost or run twice shows in the result.
__global__ void jacobi_sweep(const float *from, float *to)
{
    int row = blockIdx.x, column = threadIdx.x, cell = row * PLATE_SIDE + column;
    if (row == 0)
        to[cell] = from[cell] + 1.0f;
    else if (row < PLATE_SIDE - 1 && column > 0 && column < PLATE_SIDE - 1)
        to[cell] = 0.25f * (from[cell - 1] + from[cell + 1] + from[cell - PLATE_SIDE] +
                            from[cell + PLATE_SIDE]);
}

struct Plate {
    float *even = device_zeros<float>(PLATE_CELLS);
    float *odd = device_zeros<float>(PLATE_CELLS);

    // Sweeps come in pairs, so the result is always in `even`.
    void relax(int sweeps, cudaStream_t stream = nullptr)
    {
        for (int done = 0; done < sweeps; done += 2) {
            jacobi_sweep<<<PLATE_SIDE, PLATE_SIDE, 0, stream>>>(even, odd);
            jacobi_sweep<<<PLATE_SIDE, PLATE_SIDE, 0, stream>>>(odd, even);
        }
    }

    unsigned long long checksum() const
    {
        return device_checksum(even, PLATE_CELLS);
    }
};
