// The benchmark's jobs with events, several streams and stream-ordered memory.
#pragma once

#include "bench/native_jobs.cuh"

inline cudaEvent_t untimed_event()
{
    cudaEvent_t event;
    CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    return event;
}

__global__ void fill(unsigned *words, unsigned salt)
{
    words[threadIdx.x] = salt + threadIdx.x;
}

__global__ void blend(unsigned *words, const unsigned *other)
{
    words[threadIdx.x] = words[threadIdx.x] * 1664525u + other[threadIdx.x];
}

// As JAX and other runtimes do, it records an event after every launch. The arguments never repeat.
struct Events : Stirring {
    static constexpr int LAUNCHES = 200;
    cudaEvent_t event = untimed_event();
    unsigned salt = 0;

    void launch() override
    {
        for (int i = 0; i < LAUNCHES; i++) {
            stir<0><<<1, WORDS, 0, stream>>>(words, salt++);
            CHECK(cudaEventRecord(event, stream));
        }
    }
};

// Each result has an event for its writing and one for its reading, as in some tensor libraries.
struct TensorEvents : Stirring {
    static constexpr int LAUNCHES = 200;

    struct Tensor {
        cudaEvent_t written = untimed_event(), read = untimed_event();
    };

    void drop(const Tensor &tensor)
    {
        for (cudaEvent_t event : {tensor.written, tensor.read}) {
            CHECK(cudaStreamWaitEvent(stream, event));
            CHECK(cudaEventDestroy(event));
        }
    }

    void launch() override
    {
        Tensor input;
        for (int i = 0; i < LAUNCHES; i++) {
            Tensor output;
            CHECK(cudaStreamWaitEvent(stream, input.written));
            stir<0><<<1, WORDS, 0, stream>>>(words, i);
            CHECK(cudaEventRecord(input.read, stream));
            CHECK(cudaEventRecord(output.written, stream));
            drop(input);
            input = output;
        }
        drop(input);
    }

    void launch_for_capture() override
    {
        stir_times(LAUNCHES);
    }
};

// In each layer, two side streams read what the first has written.
struct ForkJoin : Stirring {
    static constexpr int LAYERS = 40;
    cudaEvent_t fork = untimed_event();

    struct Side {
        cudaStream_t stream;
        cudaEvent_t join = untimed_event();
        unsigned *words = device_zeros<unsigned>(WORDS);
    } sides[2];

    ForkJoin()
    {
        for (Side &side : sides)
            CHECK(cudaStreamCreateWithFlags(&side.stream, cudaStreamNonBlocking));
    }

    void launch() override
    {
        for (int layer = 0; layer < LAYERS; layer++) {
            stir<0><<<1, WORDS, 0, stream>>>(words, layer);
            CHECK(cudaEventRecord(fork, stream));
            for (Side &side : sides) {
                CHECK(cudaStreamWaitEvent(side.stream, fork));
                blend<<<1, WORDS, 0, side.stream>>>(side.words, words);
                CHECK(cudaEventRecord(side.join, side.stream));
            }
            for (Side &side : sides)
                CHECK(cudaStreamWaitEvent(stream, side.join));
            for (Side &side : sides)
                blend<<<1, WORDS, 0, stream>>>(words, side.words);
        }
    }
};

// Each pair of launches has scratch memory from the stream-ordered allocator.
struct AsyncAlloc : Stirring {
    static constexpr int PAIRS = 100;
    unsigned *fixed_scratch = device_zeros<unsigned>(WORDS);

    void launch_pair(unsigned *scratch, int salt)
    {
        fill<<<1, WORDS, 0, stream>>>(scratch, salt);
        blend<<<1, WORDS, 0, stream>>>(words, scratch);
    }

    void launch() override
    {
        for (int i = 0; i < PAIRS; i++) {
            unsigned *scratch;
            CHECK(cudaMallocAsync(&scratch, (1 + i % 4) * WORDS * sizeof *scratch, stream));
            launch_pair(scratch, i);
            CHECK(cudaFreeAsync(scratch, stream));
        }
    }

    void launch_for_capture() override
    {
        for (int i = 0; i < PAIRS; i++)
            launch_pair(fixed_scratch, i);
    }
};

// Its temporaries have up to 16 MiB, and hardly ever the size of an earlier one.
struct AsyncSizes : AsyncAlloc {
    uint64_t random = 1;

    void launch() override
    {
        for (int i = 0; i < PAIRS; i++) {
            unsigned *scratch;
            random = random * 6364136223846793005 + 1442695040888963407;
            CHECK(cudaMallocAsync(&scratch, WORDS * sizeof *scratch + (random >> 40), stream));
            launch_pair(scratch, i);
            CHECK(cudaFreeAsync(scratch, stream));
        }
    }
};

struct PerThread : LaunchesThenSync<200> {
    PerThread()
    {
        stream = cudaStreamPerThread;
    }
};
