/* Stream-ordered allocations and frees between launches. */
#include "tests/programs/scenarios.h"
#include "tests/programs/signalling.h"

enum {
    TEMPORARIES = 24
};

static void fill(struct job job, CUdeviceptr buffer, uint32_t salt)
{
    LAUNCH(job, job_kernel(job, "fill"), &buffer, U32(WORDS), &salt);
}

static CUdeviceptr new_temporary(struct job job, size_t bytes, uint32_t salt)
{
    CUdeviceptr temporary;
    CHECK(cuMemAllocAsync(&temporary, bytes, job.stream));
    fill(job, temporary, salt);
    return temporary;
}

/* Two are alive at a time, and their sizes differ. */
static void use_temporaries(struct job job, uint32_t salt)
{
    CUdeviceptr last = new_temporary(job, BYTES, salt);
    for (uint32_t i = 0; i < TEMPORARIES; i++) {
        CUdeviceptr next = new_temporary(job, (size_t)BYTES << i % 2, salt + i);
        job_absorb(job_with(job, next), last);
        CHECK(cuMemFreeAsync(last, job.stream));
        job_absorb(job, next);
        last = next;
    }
    CHECK(cuMemFreeAsync(last, job.stream));
}

static void run_steps(struct job job)
{
    FOR_STEPS (job, step)
        for (uint32_t i = 0; i < 2; i++)
            use_temporaries(job, step + i);
    job_print(job);
}

void pools_temporaries(void)
{
    run_steps(job_create());
}

void pools_on_legacy_stream(void)
{
    run_steps(job_on(job_create(), NULL));
}

static CUmemoryPool default_pool(void)
{
    CUmemoryPool pool;
    CHECK(cuDeviceGetDefaultMemPool(&pool, 0));
    return pool;
}

static void keep_memory(void)
{
    CHECK(cuMemPoolSetAttribute(default_pool(), CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                                &(cuuint64_t){UINT64_MAX}));
}

static void print_usage(void)
{
    cuuint64_t bytes;
    CHECK(cuMemPoolGetAttribute(default_pool(), CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &bytes));
    printf("in use: %llu\n", (unsigned long long)bytes);
}

/* As in training, each step has all of its tensors alive at once. */
void pools_that_keep_their_memory(void)
{
    struct job job = job_create();
    CUmemoryPool pool = default_pool();
    CUdeviceptr tensors[TEMPORARIES];
    keep_memory();
    FOR_STEPS (job, step) {
        for (uint32_t i = 0; i < TEMPORARIES; i++) {
            CHECK(cuMemAllocFromPoolAsync(&tensors[i], BYTES, pool, job.stream));
            fill(job, tensors[i], i);
        }
        for (uint32_t i = TEMPORARIES; i-- > 0;) {
            job_absorb(job, tensors[i]);
            CHECK(cuMemFreeAsync(tensors[i], job.stream));
        }
    }
    job_print(job);
}

void pools_usage_queried(void)
{
    struct job job = job_create();
    keep_memory();
    for (uint32_t step = 0; step < STEPS; step++) {
        use_temporaries(job, step);
        job_sync(job);
        if (step % 40 == 39)
            print_usage();
    }
    job_print(job);
}

/* No free can serve a later allocation, and together they come to 200 MiB. */
void pools_sizes_never_repeat(void)
{
    struct job job = job_create();
    cuuint64_t reserved;
    job_repeat(job);
    for (uint32_t i = 0; i < 50; i++) {
        CUdeviceptr temporary = new_temporary(job, (4 << 20) - i * BYTES, i);
        job_absorb(job, temporary);
        CHECK(cuMemFreeAsync(temporary, job.stream));
    }
    CHECK(cuMemPoolGetAttribute(default_pool(), CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved));
    printf("the pool is %s\n", reserved <= 96 << 20 ? "small" : "large");
    job_print(job);
}

/* With no threshold, a sync leaves the pool with nothing. */
void pools_reserve_queried(void)
{
    struct job job = job_create();
    cuuint64_t bytes;
    for (uint32_t step = 1; step <= STEPS; step++) {
        use_temporaries(job, step);
        CHECK(cuStreamSynchronize(job.stream));
        if (step % 40 != 0)
            continue;
        CHECK(cuMemPoolGetAttribute(default_pool(), CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes));
        printf("reserved: %llu\n", (unsigned long long)bytes);
    }
    job_print(job);
}

struct waiting {
    struct signal signal;
    struct job job;
};

static void *await_signal(void *argument)
{
    const struct waiting *waiting = argument;
    CHECK(cuCtxSetCurrent(waiting->job.context));
    signal_await(waiting->signal, waiting->job, 1);
    return NULL;
}

/* Giving the memory back must not wait for the GPU. */
void pools_queried_beside_a_waiting_kernel(void)
{
    struct job job = job_create();
    struct job waiter = job_sibling(job, CU_STREAM_NON_BLOCKING, 1);
    struct signal signal = signal_create(job);
    for (uint32_t step = 0; step < STEPS; step++) {
        use_temporaries(job, step);
        CHECK(cuStreamSynchronize(job.stream));
    }

    struct waiting waiting = {signal, waiter};
    pthread_join(start_thread(await_signal, &waiting), NULL);
    print_usage();
    signal_set(signal, job, 1);
    signal_check(signal);
    job_print(job);
}

/* The consumer is slow, so memory that came back to the producer too early would be overwritten. */
void pools_freed_on_other_stream(void)
{
    struct job producer = job_create();
    struct job consumer = job_sibling(producer, CU_STREAM_NON_BLOCKING, 1);
    CUevent event = new_event(CU_EVENT_DISABLE_TIMING);
    CUfunction delay = job_kernel(consumer, "delay");
    keep_memory();
    FOR_STEPS (consumer, step) {
        for (uint32_t i = 0; i < 3; i++) {
            CUdeviceptr item = new_temporary(producer, BYTES, step + i);
            job_chain(job_with(producer, item), i);
            job_follow(consumer, producer, event);
            LAUNCH(consumer, delay, U32(100));
            job_absorb(consumer, item);
            CHECK(cuMemFreeAsync(item, consumer.stream));
        }
    }
    job_print(consumer);
}

void pools_stream_destroyed(void)
{
    struct job job = job_create();
    keep_memory();
    for (uint32_t round = 0; round < 4; round++) {
        for (uint32_t step = 0; step < STEPS / 4; job_sync(job), step++)
            use_temporaries(job, step);
        CHECK(cuStreamDestroy(job.stream));
        job.stream = new_stream(CU_STREAM_NON_BLOCKING);
    }
    job_print(job);
    print_usage();
}

/* Neither may the graph take over memory that was freed before it, nor free that itself. */
void pools_capture_begins(void)
{
    struct job job = job_create();
    keep_memory();
    FOR_STEPS (job, step) {
        use_temporaries(job, step);
        if (step % 40 != 39)
            continue;
        CUgraph graph;
        CUgraphExec exec;
        size_t nodes;
        CHECK(cuStreamBeginCapture(job.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        use_temporaries(job, 0);
        CHECK(cuStreamEndCapture(job.stream, &graph));
        CHECK(cuGraphGetNodes(graph, NULL, &nodes));
        printf("nodes: %zu\n", nodes);
        CHECK(cuGraphInstantiate(&exec, graph, 0));
        CHECK(cuGraphLaunch(exec, job.stream));
    }
    job_print(job);
}

/* No two sizes are alike, and together they are many times the device's memory. */
void pools_out_of_memory(void)
{
    struct job job = job_create();
    keep_memory();
    FOR_STEPS (job, step) {
        CUdeviceptr temporary = new_temporary(job, (12 << 20) + step * BYTES, step);
        job_chain(job, step);
        job_absorb(job, temporary);
        CHECK(cuMemFreeAsync(temporary, job.stream));
        if (step % 8 == 7) {
            job_sync(job);
            CHECK(cuMemAlloc(&temporary, 48 << 20));
            CHECK(cuMemFree(temporary));
        }
    }
    job_print(job);
}

void pools_freed_twice(void)
{
    struct job job = job_create();
    job_repeat(job);

    CUdeviceptr temporary = new_temporary(job, BYTES, 0);
    job_sync(job);
    CHECK(cuMemFreeAsync(temporary, job.stream));
    show("again", cuMemFreeAsync(temporary, job.stream));
    use_temporaries(job, 1);
    job_print(job);
}
