// The benchmark's jobs in which holding or replaying can only lose.
#pragma once

#include "bench/native_jobs.cuh"

__global__ void spin(long long cycles)
{
    for (long long start = clock64(); clock64() - start < cycles;) {
    }
}

inline void work_on_host(double duration)
{
    for (double start = seconds(); seconds() - start < duration;) {
    }
}

// The long kernel and the host's work take about as long: holding the kernel doubles the step.
struct Overlap : Stirring {
    static constexpr int SHORT_LAUNCHES = 3;
    static constexpr long long KERNEL_CYCLES = 500000;
    static constexpr double HOST_SECONDS = 250e-6;

    void launch() override
    {
        stir_times(SHORT_LAUNCHES);
        spin<<<1, 1, 0, stream>>>(KERNEL_CYCLES);
    }

    void finish() override
    {
        work_on_host(HOST_SECONDS);
        Stirring::finish();
    }
};

// The host prepares each item while the GPU runs the last. No two steps in a row are as long.
struct Pipeline : Stirring {
    static constexpr int FEWEST_ITEMS = 70, LENGTHS = 3;
    int steps = 0;

    void launch() override
    {
        for (int left = FEWEST_ITEMS + steps++ % LENGTHS * 17; left > 0; left--) {
            work_on_host(Overlap::HOST_SECONDS);
            spin<<<1, 1, 0, stream>>>(Overlap::KERNEL_CYCLES);
        }
        stir_times(1);
    }
};

__global__ void raise_flag(volatile unsigned *flag, unsigned value)
{
    *flag = value;
}

// The host learns that a step is over from mapped memory, with no CUDA call.
struct Polled : Stirring {
    static constexpr int LAUNCHES = 9;
    static constexpr double PATIENCE_SECONDS = 2;
    unsigned *flag;
    unsigned steps = 0;

    Polled()
    {
        CHECK(cudaHostAlloc(&flag, sizeof *flag, cudaHostAllocMapped));
        *flag = 0;
    }

    void launch() override
    {
        stir_times(LAUNCHES);
        raise_flag<<<1, 1, 0, stream>>>(flag, ++steps);
    }

    void finish() override
    {
        for (double start = seconds(); __atomic_load_n(flag, __ATOMIC_ACQUIRE) != steps;)
            if (seconds() - start > PATIENCE_SECONDS)
                check(cudaErrorTimeout, "polling");
    }
};

struct AttributeToggled : Stirring {
    static constexpr int LAUNCHES = 50;

    void launch() override
    {
        for (int i = 0; i < LAUNCHES; i++) {
            CHECK(cudaFuncSetAttribute(stir<0>, cudaFuncAttributePreferredSharedMemoryCarveout,
                                       i % 2 * 50));
            stir_times(1);
        }
    }
};

// The process has launched many other kernels, as one that uses cuBLAS has.
struct LimitToggled : NeverRepeats {
    static constexpr int TOGGLES = 50;
    static constexpr auto LIMIT = cudaFuncAttributeMaxDynamicSharedMemorySize;

    LimitToggled()
    {
        for (Kernel kernel : kernels) {
            CHECK(cudaFuncSetAttribute(kernel, LIMIT, 64 << 10));
            for (int threads = 4; threads <= WORDS; threads += 4)
                kernel<<<1, threads, 0, stream>>>(words, threads);
        }
    }

    void launch() override
    {
        for (int i = 0; i < TOGGLES; i++) {
            int bytes = 1024 << i % 2;

            CHECK(cudaFuncSetAttribute(stir<0>, LIMIT, bytes));
            stir<0><<<1, WORDS, bytes, stream>>>(words, i);
        }
    }
};

struct Table {
    unsigned words[1000];
};

__global__ void add_table(unsigned *words, Table table)
{
    words[threadIdx.x] = words[threadIdx.x] * 1664525u + table.words[threadIdx.x];
}

struct LargeArguments : Stirring {
    static constexpr int LAUNCHES = 300;
    Table table = {};

    void launch() override
    {
        for (int i = 0; i < LAUNCHES; i++) {
            table.words[0]++;
            add_table<<<1, WORDS, 0, stream>>>(words, table);
        }
    }
};
