/* The program's own captures and graphs, among launches that cgshim replays. */
#include "tests/programs/scenarios.h"

static void begin(struct job job)
{
    CHECK(cuStreamBeginCapture(job.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

/* Prints the node count, which would show held work that had leaked in or out. */
static CUgraphExec end(struct job job)
{
    CUgraph graph;
    CUgraphExec exec;
    size_t nodes;
    CHECK(cuStreamEndCapture(job.stream, &graph));
    CHECK(cuGraphGetNodes(graph, NULL, &nodes));
    printf("nodes: %zu\n", nodes);
    CHECK(cuGraphInstantiate(&exec, graph, 0));
    CHECK(cuGraphDestroy(graph));
    return exec;
}

static void replay_among_launches(struct job job, CUgraphExec exec)
{
    FOR_STEPS (job, step) {
        job_chain(job, step);
        CHECK(cuGraphLaunch(exec, job.stream));
    }
    CHECK(cuGraphExecDestroy(exec));
    job_print(job);
}

void capture_between_steps(void)
{
    struct job job = job_create();
    job_repeat(job);
    for (uint32_t round = 0; round < 2; round++) {
        CUstreamCaptureStatus status;
        job_chain(job, 1);
        begin(job);
        job_chain(job, round);
        CHECK(cuMemsetD32Async(job.data, round, 1, job.stream));
        CHECK(cuStreamIsCapturing(job.stream, &status));
        EXPECT(status == CU_STREAM_CAPTURE_STATUS_ACTIVE);
        usleep(3000);
        job_chain(job, 2);
        replay_among_launches(job, end(job));
    }
}

void capture_into_graph(void)
{
    struct job job = job_create();
    CUgraph graph;
    CUgraphNode root;
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphAddEmptyNode(&root, graph, NULL, 0));
    job_repeat(job);
    job_chain(job, 1);
    CHECK(cuStreamBeginCaptureToGraph(job.stream, graph, &root, NULL, 1,
                                      CU_STREAM_CAPTURE_MODE_GLOBAL));
    job_chain(job, 2);
    replay_among_launches(job, end(job));
}

/* The second stream joins the capture through an event, and memory is allocated inside it. */
void capture_across_streams(void)
{
    struct job origin = job_create();
    struct job joiner = job_create();
    CUevent event = new_event(CU_EVENT_DISABLE_TIMING);
    job_repeat(origin);
    job_repeat(joiner);
    job_chain(joiner, 1);
    job_follow(origin, joiner, event);

    CUdeviceptr scratch;
    begin(origin);
    job_follow(joiner, origin, event);
    CHECK(cuMemAllocAsync(&scratch, BYTES, origin.stream));
    CHECK(cuMemsetD32Async(scratch, 5, WORDS, origin.stream));
    job_chain(joiner, 2);
    job_absorb(origin, scratch);
    CHECK(cuMemFreeAsync(scratch, origin.stream));
    job_follow(origin, joiner, event);
    job_absorb(origin, joiner.data);
    replay_among_launches(origin, end(origin));
}

static void *launch_without_waiting(void *argument)
{
    const struct job *job = argument;
    CHECK(cuCtxSetCurrent(job->context));
    for (uint32_t i = 0; i < 40; i++)
        job_chain(*job, i);
    return NULL;
}

/* In global mode, an unsafe call by any thread would invalidate the capture. */
void capture_in_other_thread(void)
{
    struct job capturer = job_create();
    struct job worker = job_create();
    job_repeat(capturer);
    job_chain(worker, 0);
    job_sync(worker);
    pthread_t thread = start_thread(launch_without_waiting, &worker);
    begin(capturer);
    job_chain(capturer, 1);
    pthread_join(thread, NULL);
    usleep(3000);
    replay_among_launches(capturer, end(capturer));
    job_print(worker);
}

void capture_failed(void)
{
    struct job job = job_create();
    CUgraph graph;
    job_repeat(job);
    show("begin on legacy", cuStreamBeginCapture(NULL, CU_STREAM_CAPTURE_MODE_GLOBAL));
    show("end without begin", cuStreamEndCapture(job.stream, &graph));
    begin(job);
    job_chain(job, 1);
    show("begin twice", cuStreamBeginCapture(job.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    show("sync", cuStreamSynchronize(job.stream));
    show("launch", job_try(job, job.stir, STIR_ARGS(job, 1)));
    show("end", cuStreamEndCapture(job.stream, &graph));
    job_repeat(job);
    job_repeat(job);
    job_print(job);
}

void capture_legacy_stream_refused(void)
{
    struct job legacy = job_on(job_create(), NULL);
    struct job blocking = job_on(legacy, new_stream(CU_STREAM_DEFAULT));
    CUgraph graph;
    job_repeat(legacy);
    job_chain(legacy, 1);
    begin(blocking);
    show("legacy launch", job_try(legacy, legacy.stir, STIR_ARGS(legacy, 1)));
    show("end", cuStreamEndCapture(blocking.stream, &graph));
    job_repeat(legacy);
    job_print(legacy);
}

/* A graph built by hand, and changed while an earlier launch of it may still be queued. */
void capture_graph_updated(void)
{
    struct job job = job_create();
    uint32_t salt = 0;
    CUDA_KERNEL_NODE_PARAMS kernel = {
        job.twist, BLOCKS, 1, 1, BLOCK, 1, 1, .kernelParams = ARGS(&job.data, U32(WORDS), &salt)};
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec exec;
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphAddKernelNode(&node, graph, NULL, 0, &kernel));
    CHECK(cuGraphInstantiate(&exec, graph, 0));
    FOR_STEPS (job, step) {
        job_chain(job, step);
        CHECK(cuGraphLaunch(exec, job.stream));
        salt = step;
        CHECK(cuGraphExecKernelNodeSetParams(exec, node, &kernel));
        CHECK(cuGraphNodeSetEnabled(exec, node, step % 5 != 0));
        job_chain(job, 1);
        CHECK(cuGraphLaunch(exec, job.stream));
    }
    job_print(job);
}

/* Ends a capture in which cgshim has had to drop its graphs. */
static void carry_on(struct job job)
{
    CUgraph graph;
    show("launch", job_try(job, job.stir, STIR_ARGS(job, 1)));
    show("end", cuStreamEndCapture(job.stream, &graph));
    job_repeat(job);
    job_print(job);
}

void capture_module_unloaded(void)
{
    struct job job = job_create();
    struct job doomed = job_create();
    job_repeat(doomed);
    begin(job);
    show("unload", cuModuleUnload(doomed.module));
    carry_on(job);
}

void capture_out_of_memory(void)
{
    struct job job = job_create();
    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemGenericAllocationHandle physical;
    job_repeat(job);
    begin(job);
    show("too much", cuMemCreate(&physical, 16 << 20, &kind, 0));
    carry_on(job);
}

static void work_in_fresh_context(void)
{
    open_device(0);
    struct job job = job_create();
    job_repeat(job);
    job_print(job);
}

void capture_device_reset(void)
{
    begin(job_create());
    CHECK(cuDevicePrimaryCtxReset(0));
    work_in_fresh_context();
}

/* The stream's context is not the current one. */
void capture_context_destroyed(void)
{
    CUcontext doomed;
    CHECK(cuInit(0));
    CHECK(cuCtxCreate(&doomed, NULL, 0, 0));
    struct job job = job_create();
    open_device(0);
    begin(job);
    CHECK(cuCtxDestroy(doomed));
    work_in_fresh_context();
}
