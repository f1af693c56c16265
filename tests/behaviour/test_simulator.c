/* The simulated driver's own rules and controls, on which the other tests lean. */
#include <criterion/criterion.h>

#include "tests/programs/program.h"

#define ERROR_IS(call, error) cr_assert_eq(call, CUDA_ERROR_##error)

TestSuite(simulator, .timeout = 60);

/* Stalls the job's stream until the word that it returns is set. */
static uint32_t *stall(struct job job)
{
    uint32_t *words = new_pinned(2);
    LAUNCH(job, job_kernel(job, "await_flag"), &words, U32(1), ADDRESS(words + 1));
    return words;
}

// NOLINTNEXTLINE(readability-non-const-parameter): an atomic store writes through it
static void release(uint32_t *word)
{
    __atomic_store_n(word, 1, __ATOMIC_RELEASE);
}

static uint32_t first_word(struct job job)
{
    uint32_t word;
    CHECK(cuMemcpyDtoHAsync(&word, job.data, sizeof word, job.stream));
    return word;
}

static CUgraphExec instantiate_memset(CUgraphNode *node, const CUDA_MEMSET_NODE_PARAMS *set,
                                      CUcontext context)
{
    CUgraph graph;
    CUgraphExec exec;
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphAddMemsetNode(node, graph, NULL, 0, set, context));
    CHECK(cuGraphInstantiate(&exec, graph, 0));
    return exec;
}

Test(simulator, only_blocking_streams_wait_for_the_legacy_stream)
{
    struct job unrelated = job_create();
    struct job blocking = job_on(unrelated, new_stream(CU_STREAM_DEFAULT));
    uint32_t *gate = stall(job_on(unrelated, NULL));
    job_chain(blocking, 1);
    job_chain(unrelated, 1);
    job_sync(unrelated);
    ERROR_IS(cuStreamQuery(blocking.stream), NOT_READY);
    release(gate);
    job_sync(blocking);
}

Test(simulator, a_patch_leaves_queued_launches_alone)
{
    struct job job = job_create();
    CUDA_MEMSET_NODE_PARAMS set = {job.data, 0, 1, sizeof(uint32_t), 1, 1};
    CUgraphNode node;
    CUgraphExec exec = instantiate_memset(&node, &set, job.context);
    uint32_t *gate = stall(job);
    CHECK(cuGraphLaunch(exec, job.stream));
    set.value = 2;
    CHECK(cuGraphExecMemsetNodeSetParams(exec, node, &set, job.context));
    release(gate);
    cr_assert_eq(first_word(job), 1);
    CHECK(cuGraphLaunch(exec, job.stream));
    cr_assert_eq(first_word(job), 2);
}

Test(simulator, clones_children_and_whole_updates)
{
    struct job job = job_create();
    CUgraph inner;
    CUgraph outer;
    CUgraph clone;
    CUgraphNode set_node;
    CUgraphNode child_node;
    CUgraphExec exec;
    CUgraphExecUpdateResultInfo outcome;
    CUDA_MEMSET_NODE_PARAMS set = {job.data, 0, 1, sizeof(uint32_t), 1, 1};
    CHECK(cuGraphCreate(&inner, 0));
    CHECK(cuGraphCreate(&outer, 0));
    CHECK(cuGraphAddMemsetNode(&set_node, inner, NULL, 0, &set, job.context));
    CHECK(cuGraphAddChildGraphNode(&child_node, outer, NULL, 0, inner));
    CHECK(cuGraphInstantiate(&exec, outer, 0));

    set.value = 2;
    CHECK(cuGraphClone(&clone, inner));
    CHECK(cuGraphNodeFindInClone(&set_node, set_node, clone));
    CHECK(cuGraphMemsetNodeSetParams(set_node, &set));
    CHECK(cuGraphExecChildGraphNodeSetParams(exec, child_node, clone));
    CHECK(cuGraphLaunch(exec, job.stream));
    cr_assert_eq(first_word(job), 2);

    ERROR_IS(cuGraphExecUpdate(exec, clone, &outcome), GRAPH_EXEC_UPDATE_FAILURE);
    CHECK(cuGraphExecUpdate(exec, outer, &outcome));
    CHECK(cuGraphLaunch(exec, job.stream));
    cr_assert_eq(first_word(job), 1);
}

Test(simulator, parameter_queries_tell_the_kinds_of_handle_apart)
{
    struct job job = job_create();
    size_t offset;
    size_t size;
    CHECK(cuFuncGetParamInfo(job.stir, 2, &offset, &size));
    cr_assert(offset == 12 && size == 4);
    ERROR_IS(cuFuncGetParamInfo(job.stir, 3, &offset, &size), INVALID_VALUE);
    ERROR_IS(cuKernelGetParamInfo((CUkernel)job.stir, 0, &offset, &size), INVALID_HANDLE);
}

Test(simulator, addresses_and_handles_come_back)
{
    struct job job = job_create();
    CUfunction old = job.stir;
    CHECK(cuMemFree(job.data));
    cr_assert_eq(new_buffer(0), job.data);
    CHECK(cuModuleUnload(job.module));
    CHECK(cuModuleLoadData(&job.module, kernel_image()));
    cr_assert_eq(job_kernel(job, "twist"), old);
}

Test(simulator, a_launch_after_a_stream_ordered_free_faults_for_good)
{
    struct job job = job_create();
    CHECK(cuMemAllocAsync(&job.data, BYTES, job.stream));
    uint32_t *gate = stall(job);
    CHECK(cuMemFreeAsync(job.data, job.stream));
    job_chain(job, 1);
    release(gate);
    ERROR_IS(cuStreamSynchronize(job.stream), ILLEGAL_ADDRESS);
    ERROR_IS(cuMemAlloc(&job.data, BYTES), ILLEGAL_ADDRESS);
}

Test(simulator, the_nth_call_fails)
{
    CUdeviceptr memory;
    setenv("SIM_FAIL", "cuMemAlloc:2:999", 1);
    open_device(0);
    CHECK(cuMemAlloc(&memory, 1));
    ERROR_IS(cuMemAlloc(&memory, 1), UNKNOWN);
    CHECK(cuMemAlloc(&memory, 1));
}

static uint32_t returned;

static void *submit_two(void *argument)
{
    const struct job *job = argument;
    for (uint32_t i = 1; i <= 2; i++) {
        CHECK(cuMemsetD32Async(job->data, i, 1, job->stream));
        __atomic_store_n(&returned, i, __ATOMIC_RELEASE);
    }
    return NULL;
}

static void *instantiate(void *argument)
{
    const struct job *job = argument;
    CUgraphNode node;
    CHECK(cuCtxSetCurrent(job->context));
    __atomic_store_n(&returned, 1, __ATOMIC_RELEASE);
    instantiate_memset(&node, &(CUDA_MEMSET_NODE_PARAMS){job->data, 0, 1, 1, 1, 1}, job->context);
    __atomic_store_n(&returned, 2, __ATOMIC_RELEASE);
    return NULL;
}

/* The thread's second step must wait until the stalled stream is released. */
static void expect_blocked(void *(*two_steps)(void *))
{
    struct job job = job_create();
    uint32_t *gate = stall(job);
    pthread_t thread = start_thread(two_steps, &job);
    spin_until(&returned, 1);
    usleep(20000);
    ERROR_IS(cuStreamQuery(job.stream), NOT_READY);
    cr_assert_eq(__atomic_load_n(&returned, __ATOMIC_ACQUIRE), 1);
    release(gate);
    pthread_join(thread, NULL);
}

Test(simulator, a_full_queue_blocks_its_caller)
{
    setenv("SIM_QUEUE_DEPTH", "2", 1);
    expect_blocked(submit_two);
}

Test(simulator, instantiation_can_wait_for_running_kernels)
{
    setenv("SIM_INSTANTIATE_WAITS", "1", 1);
    expect_blocked(instantiate);
}

Test(simulator, kernels_can_be_skipped)
{
    setenv("SIM_SKIP_KERNELS", "1", 1);
    struct job job = job_create();
    uint32_t before = first_word(job);
    job_chain(job, 1);
    cr_assert_eq(first_word(job), before);
}

Test(simulator, look_ups_follow_version_and_flags)
{
    void *function;
    CUdriverProcAddressQueryResult status;
    CHECK(cuGetProcAddress("cuCtxSynchronize", &function, 12000, 0, NULL));
    cr_assert_eq(function, (void *)cuCtxSynchronize);
    CHECK(cuGetProcAddress("cuCtxSynchronize", &function, 13000, 0, NULL));
    cr_assert_eq(function, (void *)cuCtxSynchronize_v2);
    CHECK(cuGetProcAddress("cuLaunchKernel", &function, 7000, 2, NULL));
    cr_assert(function && function != (void *)cuLaunchKernel);
    CHECK(cuGetProcAddress("cuFuncGetParamInfo", &function, 12030, 0, &status));
    cr_assert(!function && status == CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
}
