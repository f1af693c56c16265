/* One thread's stream has a waiting kernel, and more behind it than the driver's queue takes. A
 * second thread works on a stream of its own, and only then ends the wait. */
#include "tests/programs/scenarios.h"
#include "tests/programs/signalling.h"

enum {
    BACKLOG = 200, /* chains: over twice what a GPU queues */
    STALL_US = 30000,
};

struct blockage {
    struct job blocked, free;
    struct signal signal;
    CUfunction fill; /* never launched on the blocked stream */
    CUgraphExec graph;
    void (*meanwhile)(struct blockage *);
    uint32_t round;
    uint32_t chains; /* that the blocked thread has launched in this round */
};

/* Every kernel runs once here: loading one lazily would wait for the kernel that spins. */
static struct blockage blockage_create(void)
{
    struct blockage blockage = {.blocked = job_create()};
    blockage.free = job_sibling(blockage.blocked, CU_STREAM_NON_BLOCKING, 1);
    blockage.signal = signal_create(blockage.blocked);
    blockage.fill = job_kernel(blockage.free, "fill");
    CHECK(job_try(blockage.free, blockage.fill, STIR_ARGS(blockage.free, 1)));
    job_absorb(blockage.free, blockage.free.data);
    job_repeat(blockage.free);
    job_repeat(blockage.blocked);
    /* Kernels that write pinned memory stay out of graphs, so each takes a place in the queue. */
    blockage.blocked.data = (CUdeviceptr)new_pinned(WORDS);
    return blockage;
}

/* A thread that is blocked in a launch cannot say so. */
static void await_stall(const uint32_t *chains)
{
    uint32_t before;
    do {
        before = __atomic_load_n(chains, __ATOMIC_RELAXED);
        usleep(STALL_US);
    } while (before != __atomic_load_n(chains, __ATOMIC_RELAXED));
}

/* No CUDA call follows the last launch, so nothing but the deadline sends it. */
static void *release(void *argument)
{
    struct blockage *blockage = argument;
    CHECK(cuCtxSetCurrent(blockage->free.context));
    await_stall(&blockage->chains);
    if (blockage->meanwhile)
        blockage->meanwhile(blockage);
    signal_set(blockage->signal, blockage->free, blockage->round);
    spin_until(blockage->signal.flag, blockage->round);
    return NULL;
}

/* The blocked thread calls `after_backlog`, unless that is NULL. */
static void run_round(struct blockage *blockage, void (*after_backlog)(struct blockage *))
{
    blockage->chains = 0;
    signal_await(blockage->signal, blockage->blocked, ++blockage->round);
    pthread_t thread = start_thread(release, blockage);
    for (uint32_t i = 1; i <= BACKLOG; i++) {
        job_chain(blockage->blocked, i);
        __atomic_store_n(&blockage->chains, i, __ATOMIC_RELAXED);
    }
    if (after_backlog)
        after_backlog(blockage);
    pthread_join(thread, NULL);
    job_print(blockage->blocked);
    job_print(blockage->free);
    EXPECT(!*blockage->signal.timed_out);
}

static void launch_on_second_stream(struct blockage *blockage)
{
    job_chain(blockage->free, blockage->round);
}

/* If that chain were held behind the backlog, the releasing launch would be stuck behind both. */
void streams_released_through_second_stream(void)
{
    struct blockage blockage = blockage_create();
    run_round(&blockage, launch_on_second_stream);
}

void streams_released_through_second_stream_at_full_depth(void)
{
    streams_released_through_second_stream();
}

static void sync_blocked_stream(struct blockage *blockage)
{
    job_sync(blockage->blocked);
}

/* Once with the blocked thread outside CUDA, and once with it in a sync. */
static void do_while_blocked(struct blockage blockage, void (*meanwhile)(struct blockage *))
{
    blockage.meanwhile = meanwhile;
    run_round(&blockage, NULL);
    run_round(&blockage, sync_blocked_stream);
}

static void sync_and_query(struct blockage *blockage)
{
    job_chain(blockage->free, 1);
    job_sync(blockage->free);
    job_chain(blockage->free, 2);
    uint64_t limit = clock_now_ns() + SPIN_LIMIT_NS;
    while (cuStreamQuery(blockage->free.stream) != CUDA_SUCCESS) {
        EXPECT(clock_now_ns() < limit);
        usleep(20);
    }
}

void streams_sync_while_blocked(void)
{
    do_while_blocked(blockage_create(), sync_and_query);
}

static void use_events(struct blockage *blockage)
{
    const unsigned kinds[] = {CU_EVENT_DISABLE_TIMING, CU_EVENT_DEFAULT};
    for (uint32_t i = 0; i < 2; i++) {
        CUevent event = new_event(kinds[i]);
        job_chain(blockage->free, i);
        job_follow(blockage->free, blockage->free, event);
        CHECK(cuEventSynchronize(event));
        CHECK(cuEventQuery(event));
        CHECK(cuEventDestroy(event));
    }
}

void streams_events_while_blocked(void)
{
    do_while_blocked(blockage_create(), use_events);
}

static void use_scratch(const struct blockage *blockage, CUdeviceptr scratch)
{
    LAUNCH(blockage->free, blockage->fill, &scratch, U32(WORDS), U32(blockage->round));
    job_absorb(blockage->free, scratch);
}

/* It is not freed, since cuMemFree waits for the whole device. */
static void allocate(struct blockage *blockage)
{
    CUdeviceptr scratch;
    CHECK(cuMemAlloc(&scratch, BYTES));
    use_scratch(blockage, scratch);
}

void streams_allocation_while_blocked(void)
{
    do_while_blocked(blockage_create(), allocate);
}

static void allocate_from_pool(struct blockage *blockage)
{
    CUdeviceptr scratch;
    CHECK(cuMemAllocAsync(&scratch, BYTES, blockage->free.stream));
    use_scratch(blockage, scratch);
    CHECK(cuMemFreeAsync(scratch, blockage->free.stream));
}

/* One allocation stays, so that the pool need not be set up or grow under the waiting kernel. */
void streams_pool_while_blocked(void)
{
    struct blockage blockage = blockage_create();
    CUdeviceptr kept;
    CHECK(cuMemAllocAsync(&kept, BYTES, blockage.free.stream));
    allocate_from_pool(&blockage);
    job_sync(blockage.free);
    do_while_blocked(blockage, allocate_from_pool);
}

/* The stream is destroyed with work held. */
static void use_new_stream(struct blockage *blockage)
{
    struct job brief = job_on(blockage->free, new_stream(CU_STREAM_NON_BLOCKING));
    job_chain(brief, blockage->round);
    CHECK(cuStreamDestroy(brief.stream));
}

void streams_new_stream_while_blocked(void)
{
    do_while_blocked(blockage_create(), use_new_stream);
}

static void set_attribute(struct blockage *blockage)
{
    const CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    CHECK(cuFuncSetAttribute(blockage->fill, limit, (int)(4096 / blockage->round)));
    CHECK(job_try(blockage->free, blockage->fill, STIR_ARGS(blockage->free, blockage->round)));
}

void streams_attribute_while_blocked(void)
{
    do_while_blocked(blockage_create(), set_attribute);
}

/* A global capture would forbid the other thread's sync. */
static CUgraph capture_chain(struct job job)
{
    CUgraph graph;
    CHECK(cuStreamBeginCapture(job.stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    job_chain(job, 1);
    CHECK(cuStreamEndCapture(job.stream, &graph));
    return graph;
}

static void capture_and_instantiate(struct blockage *blockage)
{
    CUgraph graph = capture_chain(blockage->free);
    CHECK(cuGraphInstantiate(&blockage->graph, graph, 0));
    CHECK(cuGraphDestroy(graph));
    CHECK(cuGraphLaunch(blockage->graph, blockage->free.stream));
}

void streams_new_graph_while_blocked(void)
{
    do_while_blocked(blockage_create(), capture_and_instantiate);
}

static void capture_and_launch(struct blockage *blockage)
{
    CHECK(cuGraphDestroy(capture_chain(blockage->free)));
    CHECK(cuGraphLaunch(blockage->graph, blockage->free.stream));
}

/* On a GPU, instantiating may wait for running kernels, so it is done beforehand. */
void streams_capture_while_blocked(void)
{
    struct blockage blockage = blockage_create();
    capture_and_instantiate(&blockage);
    job_sync(blockage.free);
    do_while_blocked(blockage, capture_and_launch);
}
