/* Asks a GPU which of the calls that build a graph wait for a kernel that is running on another
 * stream. It runs without cgshim, which builds only on an idle device because some call does.
 *
 *     nvcc -std=c++17 -arch=sm_90 tests/gpu/building.cu -o building
 *
 * Each row is a call that waited, with the number of graphs and nodes that were alive. If only the
 * first round has any, the driver waits to grow memory that it then keeps, and graphs could be
 * built on a busy device within what has been grown on an idle one.
 */
#include "../../examples/common.cuh"

constexpr int GRAPHS = 600, ROUNDS = 3;
constexpr double WAITED_SECONDS = 0.05;
constexpr unsigned long long SPIN_LIMIT_NS = 100000000;

__device__ unsigned long long now_ns()
{
    unsigned long long ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

__global__ void spin(const volatile bool *is_released)
{
    for (unsigned long long start = now_ns(); !*is_released && now_ns() - start < SPIN_LIMIT_NS;) {
    }
}

__global__ void work(int *word, int salt)
{
    *word += salt;
}

static cudaStream_t busy_stream, own_stream;
static bool *is_released;
static int round_number, graphs_alive, nodes_alive;

/* The kernel ends when the call has returned, or else at its own limit. */
template <typename Call> static void beside_kernel(const char *name, Call call)
{
    __atomic_store_n(is_released, false, __ATOMIC_RELEASE);
    spin<<<1, 1, 0, busy_stream>>>(is_released);
    double start = seconds();
    call();
    if (seconds() - start > WAITED_SECONDS)
        printf("round %d: %s waited, with %d graphs of %d nodes alive\n", round_number, name,
               graphs_alive, nodes_alive);
    __atomic_store_n(is_released, true, __ATOMIC_RELEASE);
    CHECK(cudaStreamSynchronize(busy_stream));
}

static void add_chain(cudaGraph_t graph, int nodes, int *word)
{
    cudaGraphNode_t last = nullptr;
    for (int i = 0; i < nodes; i++) {
        void *arguments[] = {&word, &i};
        cudaKernelNodeParams params = {(void *)work, 1, 1, 0, arguments, nullptr};
        cudaGraphNode_t before = last;
        CHECK(cudaGraphAddKernelNode(&last, graph, &before, i > 0, &params));
    }
}

static cudaGraphExec_t build(int nodes, int *word)
{
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    beside_kernel("adding nodes", [&] {
        CHECK(cudaGraphCreate(&graph, 0));
        add_chain(graph, nodes, word);
    });
    beside_kernel("instantiating", [&] { CHECK(cudaGraphInstantiate(&exec, graph)); });
    beside_kernel("the first launch", [&] { CHECK(cudaGraphLaunch(exec, own_stream)); });
    CHECK(cudaGraphDestroy(graph));
    graphs_alive++;
    nodes_alive += nodes;
    return exec;
}

int main()
{
    int *word = device_zeros<int>(1);
    CHECK(cudaHostAlloc(&is_released, sizeof *is_released, cudaHostAllocMapped));
    CHECK(cudaStreamCreateWithFlags(&busy_stream, cudaStreamNonBlocking));
    CHECK(cudaStreamCreateWithFlags(&own_stream, cudaStreamNonBlocking));
    work<<<1, 1>>>(word, 0);
    CHECK(cudaDeviceSynchronize());
    for (round_number = 1; round_number <= ROUNDS; round_number++) {
        std::vector<cudaGraphExec_t> execs;
        for (int i = 0; i < GRAPHS; i++)
            execs.push_back(build(1 << i % 8, word));
        for (cudaGraphExec_t exec : execs)
            beside_kernel("destroying", [&] { CHECK(cudaGraphExecDestroy(exec)); });
        graphs_alive = nodes_alive = 0;
    }
    printf("%d graphs were built in each of %d rounds\n", GRAPHS, ROUNDS);
}
