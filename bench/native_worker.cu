// Runs one job in CUDA C as the benchmark asks: `native_worker JOB STYLE`. See process.py.
#include "bench/native_jobs.cuh"
#include "bench/threaded_jobs.cuh"

#include <dlfcn.h>
#include <iostream>
#include <memory>
#include <string>

[[noreturn]] static void refuse(const char *what, const std::string &name)
{
    std::cerr << "no such " << what << ": " << name << std::endl;
    exit(EXIT_FAILURE);
}

static Job *make_job(const std::string &name)
{
    if (name == "jacobi" || name == "jacobi_shared")
        return new Jacobi;
    if (name == "cg")
        return new ConjugateGradient;
    if (name == "sync_1")
        return new LaunchesThenSync<1>;
    if (name == "sync_4")
        return new LaunchesThenSync<4>;
    if (name == "sync_32")
        return new LaunchesThenSync<32>;
    if (name == "events")
        return new Events;
    if (name == "async_alloc")
        return new AsyncAlloc;
    if (name == "never_repeats")
        return new NeverRepeats;
    if (name == "overlap")
        return new Overlap;
    if (name == "threads")
        return new Threads(Streams::ONE_EACH);
    if (name == "threads_shared")
        return new Threads(Streams::SHARED);
    refuse("job", name);
}

static cudaGraphExec_t capture(Job &job)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamCreate(&job.stream));
    CHECK(cudaStreamBeginCapture(job.stream, cudaStreamCaptureModeGlobal));
    job.launch();
    CHECK(cudaStreamEndCapture(job.stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphDestroy(graph));
    return executable;
}

struct Runner {
    std::unique_ptr<Job> job;
    cudaGraphExec_t graph;

    Runner(const std::string &name, const std::string &style)
        : job(make_job(name)), graph(style == "graph" ? capture(*job) : nullptr)
    {
    }

    void run(long steps)
    {
        for (long step = 0; step < steps; step++) {
            if (graph)
                CHECK(cudaGraphLaunch(graph, job->stream));
            else
                job->launch();
            job->finish();
        }
        CHECK(cudaGetLastError());
        CHECK(cudaDeviceSynchronize());
    }
};

static void time_steps(Runner &runner)
{
    long lead_in, steps;
    std::cin >> lead_in >> steps;
    runner.run(lead_in);
    double cpu = seconds(CLOCK_PROCESS_CPUTIME_ID), start = seconds();
    runner.run(steps);
    double wall = seconds() - start;
    std::cout << wall << ' ' << seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu << std::endl;
}

static void call_preloaded()
{
    std::string symbol;
    std::cin >> symbol;
    auto function = reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, symbol.c_str()));
    if (!function)
        refuse("function", symbol);
    function();
    std::cout << "done" << std::endl;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        std::cerr << "usage: " << argv[0] << " JOB plain|graph" << std::endl;
        return EXIT_FAILURE;
    }
    std::unique_ptr<Runner> runner;
    for (std::string command; std::cin >> command;) {
        if (!runner)
            runner = std::make_unique<Runner>(argv[1], argv[2]);
        if (command == "run")
            time_steps(*runner);
        else if (command == "call")
            call_preloaded();
        else if (command == "digest")
            std::cout << std::hex << runner->job->checksum() << std::endl;
        else
            refuse("command", command);
    }
    return EXIT_SUCCESS;
}
