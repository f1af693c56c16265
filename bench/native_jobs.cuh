// The benchmark's jobs in CUDA C.
#pragma once

#include "examples/jacobi.cuh"

#include <utility>

struct Job {
    cudaStream_t stream = nullptr;

    virtual ~Job() = default;
    // The part of a step that a hand-written graph can replace.
    virtual void launch() = 0;
    // The same work as one would write it for a graph, if that is simpler.
    virtual void launch_for_capture()
    {
        launch();
    }
    // The rest of the step.
    virtual void finish()
    {
    }
    virtual unsigned long long checksum() = 0;
};

struct Jacobi : Job {
    static constexpr int SWEEPS = 100;
    Plate plate;

    void launch() override
    {
        plate.relax(SWEEPS, stream);
    }

    unsigned long long checksum() override
    {
        return plate.checksum();
    }
};

// Conjugate gradient on the plate's Laplacian. A block is a row, and sums use no atomics.
struct Solver {
    float x[PLATE_CELLS], r[PLATE_CELLS], p[PLATE_CELLS], ap[PLATE_CELLS];
    float row_sums[PLATE_SIDE];
    float rr, alpha, beta;
};

__device__ float block_sum(float value)
{
    __shared__ float sums[PLATE_SIDE];
    sums[threadIdx.x] = value;
    for (int half = PLATE_SIDE / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half)
            sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    __syncthreads();
    return sums[0];
}

__device__ void sum_row(Solver *s, float value)
{
    float sum = block_sum(value);
    if (threadIdx.x == 0)
        s->row_sums[blockIdx.x] = sum;
}

__device__ int own_cell()
{
    return blockIdx.x * PLATE_SIDE + threadIdx.x;
}

// The last solution feeds the next problem, so the checksum depends on every solve.
__global__ void cg_restart(Solver *s)
{
    int cell = own_cell();
    s->r[cell] = s->p[cell] = __float_as_uint(s->x[cell]) & 1 ? 1.0f : -1.0f;
    s->x[cell] = 0;
    if (cell == 0)
        s->rr = PLATE_CELLS;
}

__global__ void cg_apply(Solver *s)
{
    int cell = own_cell();
    float left = threadIdx.x > 0 ? s->p[cell - 1] : 0;
    float right = threadIdx.x < PLATE_SIDE - 1 ? s->p[cell + 1] : 0;
    float above = blockIdx.x > 0 ? s->p[cell - PLATE_SIDE] : 0;
    float below = blockIdx.x < PLATE_SIDE - 1 ? s->p[cell + PLATE_SIDE] : 0;
    s->ap[cell] = 4 * s->p[cell] - left - right - above - below;
    sum_row(s, s->p[cell] * s->ap[cell]);
}

__global__ void cg_alpha(Solver *s)
{
    float pap = block_sum(s->row_sums[threadIdx.x]);
    if (threadIdx.x == 0)
        s->alpha = s->rr / pap;
}

__global__ void cg_advance(Solver *s)
{
    int cell = own_cell();
    s->x[cell] += s->alpha * s->p[cell];
    s->r[cell] -= s->alpha * s->ap[cell];
    sum_row(s, s->r[cell] * s->r[cell]);
}

__global__ void cg_beta(Solver *s)
{
    float rr = block_sum(s->row_sums[threadIdx.x]);
    if (threadIdx.x == 0) {
        s->beta = rr / s->rr;
        s->rr = rr;
    }
}

__global__ void cg_turn(Solver *s)
{
    int cell = own_cell();
    s->p[cell] = s->r[cell] + s->beta * s->p[cell];
}

// A step is the iterations between two convergence checks.
struct ConjugateGradient : Job {
    static constexpr int ITERATIONS_PER_CHECK = 25;
    static constexpr int CHECKS_PER_SOLVE = 16;
    Solver *solver = device_zeros<Solver>(1);
    int checks = 0;
    double residuals = 0;

    ConjugateGradient()
    {
        cg_restart<<<PLATE_SIDE, PLATE_SIDE>>>(solver);
    }

    void launch() override
    {
        for (int i = 0; i < ITERATIONS_PER_CHECK; i++) {
            cg_apply<<<PLATE_SIDE, PLATE_SIDE, 0, stream>>>(solver);
            cg_alpha<<<1, PLATE_SIDE, 0, stream>>>(solver);
            cg_advance<<<PLATE_SIDE, PLATE_SIDE, 0, stream>>>(solver);
            cg_beta<<<1, PLATE_SIDE, 0, stream>>>(solver);
            cg_turn<<<PLATE_SIDE, PLATE_SIDE, 0, stream>>>(solver);
        }
    }

    // The residual is read but does not end a solve: with no launches it would mean nothing.
    void finish() override
    {
        float rr;
        CHECK(cudaMemcpy(&rr, &solver->rr, sizeof rr, cudaMemcpyDeviceToHost));
        residuals += rr;
        if (++checks % CHECKS_PER_SOLVE == 0)
            cg_restart<<<PLATE_SIDE, PLATE_SIDE, 0, stream>>>(solver);
    }

    unsigned long long checksum() override
    {
        return device_checksum(solver, 1) ^ static_cast<unsigned long long>(residuals);
    }
};

// A tiny kernel whose result depends on the order of all launches. Each KIND is a kernel.
template <unsigned KIND> __global__ void stir(unsigned *words, unsigned salt)
{
    words[threadIdx.x] = words[threadIdx.x] * (2 * KIND + 1664525u) + salt + threadIdx.x;
}

struct Stirring : Job {
    static constexpr int WORDS = 32;
    unsigned *words = device_zeros<unsigned>(WORDS);

    void stir_times(int launches)
    {
        for (int i = 0; i < launches; i++)
            stir<0><<<1, WORDS, 0, stream>>>(words, i);
    }

    void finish() override
    {
        CHECK(cudaStreamSynchronize(stream));
    }

    unsigned long long checksum() override
    {
        return device_checksum(words, WORDS);
    }
};

template <int LAUNCHES> struct LaunchesThenSync : Stirring {
    void launch() override
    {
        stir_times(LAUNCHES);
    }
};

struct NeverRepeats : Stirring {
    static constexpr int LAUNCHES = 200;
    static constexpr unsigned KINDS = 64;
    using Kernel = void (*)(unsigned *, unsigned);
    std::vector<Kernel> kernels = each_kind(std::make_integer_sequence<unsigned, KINDS>());
    uint64_t random = 1;

    template <unsigned... KIND>
    static std::vector<Kernel> each_kind(std::integer_sequence<unsigned, KIND...>)
    {
        return {stir<KIND>...};
    }

    void launch() override
    {
        for (int i = 0; i < LAUNCHES; i++) {
            random = random * 6364136223846793005 + 1442695040888963407;
            unsigned draw = random >> 40;
            kernels[draw % KINDS]<<<1, WORDS, 0, stream>>>(words, draw);
        }
    }
};
