/* Functions that came after CUDA 13.0, and invented ones that cgshim can only judge by name. */
#include <dlfcn.h>

#include "tests/programs/scenarios.h"
#include "tests/sim/future.h"

#define BY_SYMBOL(function) ((__typeof__(function) *)by_symbol(#function))
#define BY_VERSION(function) ((__typeof__(function) *)by_version(#function))

static void *by_symbol(const char *symbol)
{
    void *function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), symbol);
    EXPECT(function);
    return function;
}

static void *by_version(const char *name)
{
    void *function;
    CHECK(cuGetProcAddress(name, &function, 13050, CU_GET_PROC_ADDRESS_DEFAULT, NULL));
    EXPECT(function);
    return function;
}

static struct job warm_job(void)
{
    struct job job = job_create();
    job_repeat(job);
    job_chain(job, 1);
    return job;
}

void newer_vital_abi_by_symbol(void)
{
    struct job job = warm_job();
    CHECK(BY_SYMBOL(cuStreamDestroy_v3)(job.stream));
    show("launch on the destroyed stream", job_try(job, job.stir, STIR_ARGS(job, 1)));
    job_print(job);
}

/* The launches must become nodes, and must not run. */
static void finish_capture(struct job job)
{
    CUgraph graph;
    size_t nodes;
    job_chain(job, 2);
    CHECK(cuStreamEndCapture(job.stream, &graph));
    CHECK(cuGraphGetNodes(graph, NULL, &nodes));
    EXPECT(nodes == CHAIN);
    job_repeat(job);
    job_print(job);
}

void newer_recapture(void)
{
    struct job job = warm_job();
    CUgraph graph;
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(BY_VERSION(cuStreamBeginRecaptureToGraph)(job.stream, CU_STREAM_CAPTURE_MODE_GLOBAL,
                                                    graph, NULL, NULL));
    finish_capture(job);
}

void newer_unknown_capture_by_version(void)
{
    struct job job = warm_job();
    CHECK(BY_VERSION(cuStreamBeginCaptureToFile)(job.stream));
    finish_capture(job);
}

void newer_unknown_capture_by_symbol(void)
{
    struct job job = warm_job();
    CHECK(BY_SYMBOL(cuStreamBeginCaptureToFile)(job.stream));
    finish_capture(job);
}

static CUDA_KERNEL_NODE_PARAMS stir_node(struct job job, void **arguments)
{
    return (CUDA_KERNEL_NODE_PARAMS){job.stir, BLOCKS, 1, 1,
                                     BLOCK,    1,      1, .kernelParams = arguments};
}

/* A graph of one kernel on the job's buffer. */
static CUgraph one_node(struct job job, CUgraphNode *node)
{
    CUgraph graph;
    void **arguments = STIR_ARGS(job, 1);
    CUDA_KERNEL_NODE_PARAMS kernel = stir_node(job, arguments);
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphAddKernelNode(node, graph, NULL, 0, &kernel));
    return graph;
}

/* The node is given a new buffer at the old one's address, so the audit must let it run. */
void newer_node_update(void)
{
    struct job job = warm_job();
    CUgraphNode node;
    CUgraphExec exec;
    CUgraph graph = one_node(job, &node);
    CHECK(cuMemFree(job.data));
    EXPECT(new_buffer(1) == job.data);
    CUgraphNodeParams params = {
        .type = CU_GRAPH_NODE_TYPE_KERNEL,
        .kernel = {job.stir, BLOCKS, 1, 1, BLOCK, 1, 1, .kernelParams = STIR_ARGS(job, 2)}};
    CHECK(BY_SYMBOL(cuGraphNodeSetParams_v2)(node, &params));
    CHECK(cuGraphInstantiate(&exec, graph, 0));
    CHECK(cuGraphLaunch(exec, job.stream));
    job_print(job);
}

/* The graph no longer uses the buffer that is freed. */
void newer_unknown_exec_update(void)
{
    struct job job = warm_job();
    struct job old = job_with(job, new_buffer(1));
    CUgraphNode node;
    CUgraphExec exec;
    CHECK(cuGraphInstantiate(&exec, one_node(old, &node), 0));
    void **arguments = STIR_ARGS(job, 2);
    CUDA_KERNEL_NODE_PARAMS kernel = stir_node(job, arguments);
    CHECK(BY_SYMBOL(cuGraphExecKernelNodeSetParams_v3)(exec, node, &kernel));
    CHECK(cuMemFree(old.data));
    CHECK(cuGraphLaunch(exec, job.stream));
    job_print(job);
}
