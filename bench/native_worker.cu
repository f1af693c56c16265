// Runs one job in CUDA C as the benchmark asks: `native_worker JOB STYLE`. See process.py.
#include "bench/awkward_jobs.cuh"
#include "bench/native_jobs.cuh"
#include "bench/stream_jobs.cuh"
#include "bench/threaded_jobs.cuh"
#ifdef WITH_BLAS
#include "bench/blas_jobs.cuh"
#endif

#include <dlfcn.h>
#include <iostream>
#include <map>
#include <memory>
#include <string>

[[noreturn]] static void refuse(const char *what, const std::string &name)
{
    std::cerr << "no such " << what << ": " << name << std::endl;
    exit(EXIT_FAILURE);
}

template <typename Kind, auto... ARGUMENTS> static Job *make()
{
    return new Kind(ARGUMENTS...);
}

static Job *make_job(const std::string &name)
{
    static const std::map<std::string, Job *(*)()> makers = {
        {"jacobi", make<Jacobi>},
        {"jacobi_shared", make<Jacobi>},
        {"cg", make<ConjugateGradient>},
        {"sync_1", make<LaunchesThenSync<1>>},
        {"sync_4", make<LaunchesThenSync<4>>},
        {"sync_32", make<LaunchesThenSync<32>>},
        {"events", make<Events>},
        {"tensor_events", make<TensorEvents>},
        {"fork_join", make<ForkJoin>},
        {"async_alloc", make<AsyncAlloc>},
        {"async_sizes", make<AsyncSizes>},
        {"per_thread", make<PerThread>},
        {"never_repeats", make<NeverRepeats>},
        {"overlap", make<Overlap>},
        {"pipeline", make<Pipeline>},
        {"polled", make<Polled>},
        {"attribute_toggled", make<AttributeToggled>},
        {"limit_toggled", make<LimitToggled>},
        {"large_arguments", make<LargeArguments>},
        {"threads", make<Threads, Streams::ONE_EACH>},
        {"threads_shared", make<Threads, Streams::SHARED>},
#ifdef WITH_BLAS
        {"blas_loop", make<BlasLoop>},
        {"blas_never_repeats", make<BlasNeverRepeats>},
#endif
    };
    if (!makers.count(name))
        refuse("job", name);
    return makers.at(name)();
}

static cudaGraphExec_t capture(Job &job)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamCreate(&job.stream));
    CHECK(cudaStreamBeginCapture(job.stream, cudaStreamCaptureModeGlobal));
    job.launch_for_capture();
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
