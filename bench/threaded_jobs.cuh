// The benchmark's jobs in which several threads launch at once.
#pragma once

#include "bench/native_jobs.cuh"

#include <condition_variable>
#include <mutex>
#include <thread>

enum class Streams {
    ONE_EACH,
    SHARED
};

// In a step, each thread launches and then syncs its stream. It has words of its own, so the
// checksum does not depend on how the threads interleave.
class Threads : public Job
{
    static constexpr int THREADS = 4;
    LaunchesThenSync<200> parts[THREADS];
    std::vector<std::thread> threads;

    // The threads sleep between steps, since other processes are timed on the same cores.
    std::mutex lock;
    std::condition_variable step_began, step_ended;
    long steps = 0;
    int busy = 0;
    bool is_ending = false;

    bool await_step(long step)
    {
        std::unique_lock<std::mutex> held(lock);
        step_began.wait(held, [&] { return steps == step || is_ending; });
        return !is_ending;
    }

    void serve(Job &part)
    {
        for (long step = 1; await_step(step); step++) {
            part.launch();
            part.finish();
            CHECK(cudaGetLastError());
            std::lock_guard<std::mutex> held(lock);
            if (--busy == 0)
                step_ended.notify_one();
        }
    }

  public:
    explicit Threads(Streams streams)
    {
        // The words were zeroed on the legacy stream, which these streams do not wait for.
        CHECK(cudaDeviceSynchronize());
        for (Job &part : parts) {
            if (!stream || streams == Streams::ONE_EACH)
                CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
            part.stream = stream;
            threads.emplace_back(&Threads::serve, this, std::ref(part));
        }
    }

    ~Threads() override
    {
        {
            std::lock_guard<std::mutex> held(lock);
            is_ending = true;
        }
        step_began.notify_all();
        for (std::thread &thread : threads)
            thread.join();
    }

    void launch() override
    {
        {
            std::lock_guard<std::mutex> held(lock);
            busy = THREADS;
            steps++;
        }
        step_began.notify_all();
    }

    void finish() override
    {
        std::unique_lock<std::mutex> held(lock);
        step_ended.wait(held, [&] { return busy == 0; });
    }

    unsigned long long checksum() override
    {
        unsigned long long hash = 0;
        for (Job &part : parts)
            hash = hash * 0x100000001b3 + part.checksum();
        return hash;
    }
};
