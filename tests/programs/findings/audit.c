/* Programs with graphs of their own. A kernel that may be stale is given no words to read, so that
 * launching it does no harm. */
#include "tests/programs/findings/findings.h"

enum {
    REPLAYS = 3
};

static CUgraph new_graph(void)
{
    CUgraph graph;
    CHECK(cuGraphCreate(&graph, 0));
    return graph;
}

static void begin_capture(struct job job)
{
    CHECK(cuStreamBeginCapture(job.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

static CUgraph end_capture(struct job job)
{
    CUgraph graph;
    CHECK(cuStreamEndCapture(job.stream, &graph));
    return graph;
}

static CUgraph capture_reader(struct job job, CUdeviceptr input)
{
    begin_capture(job);
    job_chain(job, 1);
    LAUNCH(job, job_kernel(job, "absorb_any"), &job.data, &input, U32(0));
    return end_capture(job);
}

#define READER_PARAMS(job, input)                                                         \
    (&(CUDA_KERNEL_NODE_PARAMS){job_kernel(job, "absorb_any"), BLOCKS, 1, 1, BLOCK, 1, 1, \
                                .kernelParams = ARGS(&(job).data, &(input), U32(0))})

static CUgraph build_reader(struct job job, CUdeviceptr input, CUgraphNode *node)
{
    CUgraph graph = new_graph();
    CHECK(cuGraphAddKernelNode(node, graph, NULL, 0, READER_PARAMS(job, input)));
    return graph;
}

static CUgraph embed(CUgraph child, CUgraphNode *node)
{
    CUgraph parent = new_graph();
    CHECK(cuGraphAddChildGraphNode(node, parent, NULL, 0, child));
    CHECK(cuGraphDestroy(child));
    return parent;
}

static CUgraphExec instantiate(CUgraph graph)
{
    CUgraphExec exec;
    CHECK(cuGraphInstantiate(&exec, graph, 0));
    return exec;
}

static void replay(struct job job, CUgraphExec exec, const char *label)
{
    CUresult result = CUDA_SUCCESS;
    for (int i = 0; i < REPLAYS; i++)
        result = cuGraphLaunch(exec, job.stream);
    job_sync(job);
    show(label, result);
}

/* The graph must be sound until `input` is freed. */
static void replay_round_free(struct job job, CUgraphExec exec, CUdeviceptr input)
{
    replay(job, exec, "before");
    CHECK(cuMemFree(input));
    replay(job, exec, "after");
}

/* It allocates for itself, has a dead pointer in a struct, and runs among unrelated frees. */
void audit_sound(void)
{
    struct job job = job_create();
    CUdeviceptr dead = new_buffer(1);
    CUdeviceptr scratch;
    CHECK(cuMemFree(dead));
    begin_capture(job);
    CHECK(cuMemAllocAsync(&scratch, BYTES, job.stream));
    CHECK(cuMemsetD32Async(scratch, 7, WORDS, job.stream));
    job_absorb(job, scratch);
    CHECK(cuMemFreeAsync(scratch, job.stream));
    LAUNCH(job, job_kernel(job, "absorb_twice"), &job.data,
           &(struct padded){.data = (uint32_t *)job.data, .input = (uint32_t *)dead});
    CUgraphExec exec = instantiate(end_capture(job));
    for (uint32_t round = 0; round < 3; round++)
        replay_round_free(job, exec, new_buffer(round));
    job_print(job);
}

void audit_captured(void)
{
    struct job job = job_create();
    CUdeviceptr input = new_buffer(1);
    CUgraph graph = capture_reader(job, input);
    CUgraphExec exec = instantiate(graph);
    CHECK(cuGraphDestroy(graph));
    replay_round_free(job, exec, input);
    job_print(job);
}

static CUdeviceptr new_pooled(struct job job)
{
    CUdeviceptr memory;
    CHECK(cuMemAllocAsync(&memory, BYTES, job.stream));
    return memory;
}

/* The input comes and goes among other short-lived allocations. */
void audit_pooled(void)
{
    struct job job = job_create();
    CHECK(cuMemFreeAsync(new_pooled(job), job.stream));
    CUdeviceptr input = new_pooled(job);
    CUgraphExec exec = instantiate(capture_reader(job, input));
    CHECK(cuMemFreeAsync(new_pooled(job), job.stream));
    replay(job, exec, "before");
    CHECK(cuMemFreeAsync(input, job.stream));
    replay(job, exec, "after");
}

/* The weights are reloaded even before the graph is instantiated. */
void audit_reallocated(void)
{
    struct job job = job_create();
    CUdeviceptr input = new_buffer(1);
    CUgraph graph = capture_reader(job, input);
    CHECK(cuMemFree(input));
    EXPECT(new_buffer(2) == input);
    replay(job, instantiate(graph), "after");
}

void audit_in_struct(void)
{
    struct job job = job_create();
    CUdeviceptr input = new_buffer(1);
    begin_capture(job);
    LAUNCH(job, job_kernel(job, "absorb_twice"), &job.data,
           &(struct padded){.data = (uint32_t *)job.data, .input = (uint32_t *)input});
    replay_round_free(job, instantiate(end_capture(job)), input);
}

void audit_clone(void)
{
    struct job job = job_create();
    CUdeviceptr input = new_buffer(1);
    CUgraph graph = capture_reader(job, input);
    CUgraph clone;
    CHECK(cuGraphClone(&clone, graph));
    CHECK(cuGraphDestroy(graph));
    replay_round_free(job, instantiate(clone), input);
}

void audit_child(void)
{
    struct job job = job_create();
    CUdeviceptr input = new_buffer(1);
    CUgraphNode node;
    CUgraph graph = embed(embed(build_reader(job, input, &node), &node), &node);
    replay_round_free(job, instantiate(graph), input);
}

/* In each of these three, an update mends the graph, and later the new input is freed too. */
void audit_child_updated(void)
{
    struct job job = job_create();
    CUdeviceptr inputs[] = {new_buffer(1), new_buffer(2)};
    CUgraphNode holder;
    CUgraphExec exec = instantiate(embed(capture_reader(job, inputs[0]), &holder));
    CHECK(cuMemFree(inputs[0]));
    CHECK(cuGraphExecChildGraphNodeSetParams(exec, holder, capture_reader(job, inputs[1])));
    replay_round_free(job, exec, inputs[1]);
}

void audit_node_updated(void)
{
    struct job job = job_create();
    CUdeviceptr inputs[] = {new_buffer(1), new_buffer(2), new_buffer(3)};
    CUgraphNode node;
    CUgraph graph = build_reader(job, inputs[0], &node);
    CHECK(cuGraphKernelNodeSetParams(node, READER_PARAMS(job, inputs[1])));
    CUgraphExec exec = instantiate(graph);
    replay_round_free(job, exec, inputs[0]);
    CHECK(cuMemFree(inputs[1]));
    CHECK(cuGraphExecKernelNodeSetParams(exec, node, READER_PARAMS(job, inputs[2])));
    replay_round_free(job, exec, inputs[2]);
}

void audit_graph_updated(void)
{
    struct job job = job_create();
    CUdeviceptr inputs[] = {new_buffer(1), new_buffer(2)};
    CUgraphExec exec = instantiate(capture_reader(job, inputs[0]));
    CUgraphExecUpdateResultInfo outcome;
    replay(job, exec, "first");
    CHECK(cuMemFree(inputs[0]));
    CHECK(cuGraphExecUpdate(exec, capture_reader(job, inputs[1]), &outcome));
    replay_round_free(job, exec, inputs[1]);
}

void audit_disabled(void)
{
    struct job job = job_create();
    CUdeviceptr input = new_buffer(1);
    CUgraphNode node;
    CUgraphExec exec = instantiate(build_reader(job, input, &node));
    CHECK(cuGraphNodeSetEnabled(exec, node, 0));
    replay_round_free(job, exec, input);
    CHECK(cuGraphNodeSetEnabled(exec, node, 1));
    replay(job, exec, "enabled");
    CHECK(cuGraphExecDestroy(exec));
}

/* These nodes would touch the freed memory, so it is for CGSHIM_AUDIT=error alone. */
void audit_transfers(void)
{
    struct job job = job_create();
    CUdeviceptr input = new_buffer(1);
    begin_capture(job);
    CHECK(cuMemsetD32Async(input, 7, WORDS, job.stream));
    CHECK(cuMemcpyDtoDAsync(job.data, input, BYTES, job.stream));
    replay_round_free(job, instantiate(end_capture(job)), input);
}
