/* Asks a GPU whether a launch that fits both is disturbed by a kernel's shared memory limit going
 * from one value to another. It runs without cgshim, whose worker may submit during such a change.
 *
 *     nvcc -std=c++17 -arch=sm_90 tests/gpu/limits.cu -lcuda -o limits && ./limits
 *
 * One thread keeps changing the limit, through each kind of handle in turn. The other launches,
 * builds graphs and patches them.
 */
#include "../../examples/common.cuh"

#include <atomic>
#include <cuda.h>
#include <thread>

constexpr int LOW_LIMIT = 16 << 10, HIGH_LIMIT = 200 << 10, THREADS = 128, PATCHES = 8;
constexpr double RUN_SECONDS = 4;
constexpr CUfunction_attribute LIMIT = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;

/* Adds `words` to the total, by way of that much shared memory. */
__global__ void count_words(unsigned long long *total, int words)
{
    extern __shared__ unsigned shared[];
    unsigned sum = 0;
    for (int i = threadIdx.x; i < words; i += THREADS)
        shared[words - 1 - i] = 1;
    __syncthreads();
    for (int i = threadIdx.x; i < words; i += THREADS)
        sum += shared[i];
    atomicAdd(total, sum);
}

/* Returns how many words it has had counted. */
static unsigned long long launch_each_way(unsigned long long *total, cudaStream_t stream)
{
    int words = LOW_LIMIT / sizeof(unsigned);
    unsigned long long counted = words;
    void *arguments[] = {&total, &words};
    cudaKernelNodeParams params = {(void *)count_words, 1, THREADS, LOW_LIMIT, arguments, nullptr};
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t exec;
    CHECK(cudaLaunchKernel(params.func, 1, THREADS, arguments, LOW_LIMIT, stream));
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &params));
    CHECK(cudaGraphInstantiate(&exec, graph));
    for (int i = 0; i < PATCHES; i++) {
        params.sharedMemBytes = LOW_LIMIT >> i % 2;
        words = params.sharedMemBytes / sizeof(unsigned);
        CHECK(cudaGraphExecKernelNodeSetParams(exec, node, &params));
        CHECK(cudaGraphLaunch(exec, stream));
        CHECK(cudaLaunchKernel(params.func, 1, THREADS, arguments, LOW_LIMIT, stream));
        counted += 2 * words;
    }
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaGraphExecDestroy(exec));
    CHECK(cudaGraphDestroy(graph));
    return counted;
}

template <typename Setter> static bool is_undisturbed(const char *name, Setter set_limit)
{
    unsigned long long *total = device_zeros<unsigned long long>(1), expected = 0, found;
    long launches = 0, changes = 0, refusals = 0;
    std::atomic<bool> is_done{false};
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    std::thread changer([&] {
        CHECK(cudaSetDevice(0));
        while (!is_done)
            refusals += set_limit(changes++ % 2 ? LOW_LIMIT : HIGH_LIMIT) != CUDA_SUCCESS;
    });
    for (double end = seconds() + RUN_SECONDS; seconds() < end; launches += 1 + 2 * PATCHES)
        expected += launch_each_way(total, stream);
    is_done = true;
    changer.join();
    CHECK(cudaMemcpy(&found, total, sizeof found, cudaMemcpyDeviceToHost));
    printf("%s: %ld launches, %ld changes, %ld refused, total %s\n", name, launches, changes,
           refusals, found == expected ? "right" : "wrong");
    return found == expected && refusals == 0;
}

int main()
{
    CUkernel kernel;
    CUfunction function;
    CHECK(cudaGetKernel(&kernel, count_words));
    CHECK(cudaGetFuncBySymbol(&function, (void *)count_words));

    /* In this order, since a function's setting overrides its kernel's. */
    bool by_kernel = is_undisturbed(
        "kernel", [&](int bytes) { return cuKernelSetAttribute(LIMIT, bytes, kernel, 0); });
    bool by_function = is_undisturbed(
        "function", [&](int bytes) { return cuFuncSetAttribute(function, LIMIT, bytes); });
    return by_kernel && by_function ? EXIT_SUCCESS : EXIT_FAILURE;
}
