/* Asks a GPU whether a graph with branches may be uploaded in a temporary stream. It runs without
 * cgshim, which leaves the upload to the first launch because it may not.
 *
 *     nvcc -std=c++17 -arch=sm_90 tests/gpu/uploading.cu -o uploading
 *     for copy in 1 2 3; do ./uploading temporary & done; wait
 *
 * It builds graphs and launches each once, until one hangs or faults. With `event` the launch waits
 * for the upload through an event, and with `none` there is no upload. Several copies should share
 * the GPU, since that delays the uploads.
 */
#include "../../examples/common.cuh"

#include <cstring>
#include <unistd.h>

constexpr int SIDES = 3, WORDS = 256, GRAPHS_PER_SYNC = 2;
constexpr double RUN_SECONDS = 20, HUNG_SECONDS = 2;

__global__ void absorb(unsigned *to, const unsigned *from)
{
    to[threadIdx.x] = to[threadIdx.x] * 5 + from[threadIdx.x];
}

using Nodes = std::vector<cudaGraphNode_t>;

static cudaGraphNode_t add_kernel(cudaGraph_t graph, const Nodes &after, unsigned *to,
                                  unsigned *from)
{
    void *arguments[] = {&to, &from};
    cudaKernelNodeParams params = {(void *)absorb, 1, WORDS, 0, arguments, nullptr};
    cudaGraphNode_t node;
    CHECK(cudaGraphAddKernelNode(&node, graph, after.data(), after.size(), &params));
    return node;
}

/* In each layer the sides read the first buffer, which then takes in theirs. */
static cudaGraphExec_t build(int layers, unsigned *words)
{
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    Nodes last;
    CHECK(cudaGraphCreate(&graph, 0));
    for (int layer = 0; layer < layers; layer++) {
        Nodes sides;
        for (int side = 1; side <= SIDES; side++)
            sides.push_back(add_kernel(graph, last, words + side * WORDS, words));
        last = sides;
        for (int side = 1; side <= SIDES; side++)
            last = {add_kernel(graph, last, words, words + side * WORDS)};
    }
    CHECK(cudaGraphInstantiate(&exec, graph));
    CHECK(cudaGraphDestroy(graph));
    return exec;
}

static void upload(cudaGraphExec_t exec, cudaStream_t waiter)
{
    cudaStream_t temporary;
    CHECK(cudaStreamCreateWithFlags(&temporary, cudaStreamNonBlocking));
    CHECK(cudaGraphUpload(exec, temporary));
    if (waiter) {
        cudaEvent_t uploaded;
        CHECK(cudaEventCreateWithFlags(&uploaded, cudaEventDisableTiming));
        CHECK(cudaEventRecord(uploaded, temporary));
        CHECK(cudaStreamWaitEvent(waiter, uploaded));
        CHECK(cudaEventDestroy(uploaded));
    }
    CHECK(cudaStreamDestroy(temporary));
}

static cudaError_t await(cudaStream_t stream)
{
    double end = seconds() + HUNG_SECONDS;
    cudaError_t answer;
    while ((answer = cudaStreamQuery(stream)) == cudaErrorNotReady && seconds() < end) {
    }
    return answer;
}

int main(int argc, char **argv)
{
    const char *way = argc == 2 ? argv[1] : "";
    bool has_event = strcmp(way, "event") == 0;
    bool uploads = has_event || strcmp(way, "temporary") == 0;
    if (!uploads && strcmp(way, "none") != 0) {
        fputs("usage: uploading temporary|event|none\n", stderr);
        return 2;
    }

    unsigned *words = device_zeros<unsigned>((1 + SIDES) * WORDS);
    cudaStream_t stream;
    long launched = 0;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaDeviceSynchronize());
    for (double end = seconds() + RUN_SECONDS; seconds() < end;) {
        cudaGraphExec_t execs[GRAPHS_PER_SYNC];
        for (cudaGraphExec_t &exec : execs) {
            exec = build(3 + launched++ % 7, words);
            if (uploads)
                upload(exec, has_event ? stream : nullptr);
        }
        for (cudaGraphExec_t exec : execs)
            CHECK(cudaGraphLaunch(exec, stream));
        if (cudaError_t error = await(stream)) {
            fprintf(stderr, "%s: %s after %ld graphs\n", way,
                    error == cudaErrorNotReady ? "hung" : cudaGetErrorName(error), launched);
            _exit(EXIT_FAILURE); /* the runtime's exit handler could wait for the GPU */
        }
        for (cudaGraphExec_t exec : execs)
            CHECK(cudaGraphExecDestroy(exec));
    }
    printf("%s: all %ld graphs ran\n", way, launched);
}
