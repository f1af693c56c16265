/* The order of work across steps, streams and threads. */
#include <cudaTypedefs.h>

#include "tests/programs/scenarios.h"

enum {
    THREADS = 3
};

void order_branches(void)
{
    struct job job = job_create();
    CUdeviceptr other = new_buffer(1);
    FOR_STEPS (job, step) {
        job_chain(job, 1);
        if (step % 3 == 0)
            job_absorb(job, other);
        if (step % 5 == 0)
            job_chain(job_with(job, other), step);
        job_chain(job, 2);
    }
    job_print(job);
}

void order_steps_cut_short(void)
{
    struct job job = job_create();
    FOR_STEPS (job, step) {
        uint32_t length = step > 20 && step % 4 == 0 ? step % 37 : 40;
        for (uint32_t i = 0; i < length; i++)
            CHECK(job_try(job, i % 7 < 3 ? job.stir : job.twist, STIR_ARGS(job, i)));
    }
    job_print(job);
}

void order_pauses(void)
{
    struct job job = job_create();
    FOR_STEPS (job, step) {
        for (uint32_t i = 0; i < CHAIN; i++) {
            if (step % 10 == 9 && i == 1 + step % 11)
                usleep(10000);
            CHECK(job_try(job, job.stir, STIR_ARGS(job, step + i)));
        }
    }
    job_print(job);
}

/* One event serves every fork and every join. */
void order_fork_and_join(void)
{
    struct job trunk = job_create();
    struct job branches[] = {job_create(), job_create()};
    CUevent event = new_event(CU_EVENT_DISABLE_TIMING);
    FOR_STEPS (trunk, step) {
        job_chain(trunk, step);
        for (uint32_t i = 0; i < 2; i++) {
            job_follow(branches[i], trunk, event);
            job_absorb(branches[i], trunk.data);
            job_chain(branches[i], i);
        }
        for (uint32_t i = 0; i < 2; i++)
            job_follow(trunk, branches[i], event);
        for (uint32_t i = 0; i < 2; i++)
            job_absorb(trunk, branches[i].data);
    }
    job_print(trunk);
}

/* Only the legacy stream's implicit waits order these. */
void order_legacy_and_blocking(void)
{
    struct job job = job_create();
    CUstream streams[] = {new_stream(CU_STREAM_DEFAULT), NULL, new_stream(CU_STREAM_DEFAULT),
                          CU_STREAM_LEGACY};
    FOR_STEPS (job_on(job, NULL), step) {
        for (uint32_t i = 0; i < 4; i++)
            job_chain(job_on(job, streams[i]), step + i);
    }
    job_print(job);
}

/* The thread's default stream under both of its names, between turns of the legacy stream. */
void order_per_thread_stream(void)
{
    struct job job = job_on(job_create(), NULL);
    PFN_cuLaunchKernel_v7000_ptsz launch;
    CHECK(cuGetProcAddress("cuLaunchKernel", (void **)&launch, 7000,
                           CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, NULL));
    FOR_STEPS (job, step) {
        job_chain(job, step);
        for (uint32_t i = 0; i < 3; i++) {
            CHECK(launch(job.stir, BLOCKS, 1, 1, BLOCK, 1, 1, 0, NULL, STIR_ARGS(job, i), NULL));
            CHECK(job_try(job_on(job, CU_STREAM_PER_THREAD), job.twist, STIR_ARGS(job, i)));
        }
        CHECK(launch(job.stir, BLOCKS, 1, 1, BLOCK, 1, 1, 0, CU_STREAM_LEGACY, STIR_ARGS(job, step),
                     NULL));
    }
    job_print(job);
}

static void *repeat_job(void *argument)
{
    const struct job *job = argument;
    CHECK(cuCtxSetCurrent(job->context));
    job_repeat(*job);
    return NULL;
}

/* Passing through is a fair answer while the threads overlap, so one runs alone first. */
void order_threads_with_own_streams(void)
{
    struct job jobs[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        jobs[i] = job_create();
    job_repeat(jobs[0]);
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(repeat_job, &jobs[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++)
        job_print(jobs[i]);
}

struct relay {
    struct job first, second;
    CUevent event; /* orders them, if their streams differ */
    pthread_barrier_t turn;
};

static void *take_second_turns(void *argument)
{
    struct relay *relay = argument;
    CHECK(cuCtxSetCurrent(relay->second.context));
    for (uint32_t step = 0; step < STEPS; step++) {
        pthread_barrier_wait(&relay->turn);
        if (relay->event)
            job_follow(relay->second, relay->first, relay->event);
        job_chain(relay->second, ~step);
        pthread_barrier_wait(&relay->turn);
    }
    return NULL;
}

/* Each thread hands over with its work still held, and with no CUDA call. */
static void take_turns(struct relay relay)
{
    pthread_barrier_init(&relay.turn, NULL, 2);
    pthread_t second = start_thread(take_second_turns, &relay);
    FOR_STEPS (relay.first, step) {
        job_chain(relay.first, step);
        pthread_barrier_wait(&relay.turn);
        pthread_barrier_wait(&relay.turn);
        if (relay.event)
            job_follow(relay.first, relay.second, relay.event);
        job_chain(relay.first, 1);
    }
    pthread_join(second, NULL);
    job_print(relay.first);
}

/* As a forward and a backward pass do. */
void order_threads_in_turn(void)
{
    struct job job = job_create();
    take_turns((struct relay){.first = job, .second = job});
}

void order_event_crosses_threads(void)
{
    struct job job = job_create();
    take_turns((struct relay){.first = job,
                              .second = job_on(job, new_stream(CU_STREAM_NON_BLOCKING)),
                              .event = new_event(CU_EVENT_DISABLE_TIMING)});
}

static void stir_on_host(void *argument)
{
    uint32_t *words = argument;
    words[0] = hash_words(0, words, WORDS);
}

static void stir_in_callback(CUstream stream, CUresult status, void *argument)
{
    EXPECT(stream && status == CUDA_SUCCESS);
    stir_on_host(argument);
}

void order_host_functions(void)
{
    struct job job = job_create();
    uint32_t *words = new_pinned(WORDS);
    job.data = (uintptr_t)words;
    FOR_STEPS (job, step) {
        job_chain(job, step);
        if (step % 2)
            CHECK(cuLaunchHostFunc(job.stream, stir_on_host, words));
        else
            CHECK(cuStreamAddCallback(job.stream, stir_in_callback, words, 0));
        job_chain(job, 1);
    }
    job_print(job);
}

/* An order between two streams that no event shows. */
void order_stream_values(void)
{
    struct job first = job_create();
    struct job second = job_on(first, new_stream(CU_STREAM_NON_BLOCKING));
    CUdeviceptr word = (uintptr_t)new_pinned(1);
    FOR_STEPS (second, step) {
        job_chain(first, step);
        CHECK(cuStreamWriteValue32(first.stream, word, step + 1, CU_STREAM_WRITE_VALUE_DEFAULT));
        CHECK(cuStreamWaitValue32(second.stream, word, step + 1, CU_STREAM_WAIT_VALUE_GEQ));
        job_chain(second, 1);
    }
    job_print(first);
}

static void copy_remote_domain(CUstream stream)
{
    CUstream model = new_stream(CU_STREAM_NON_BLOCKING);
    set_remote_domain(model);
    CHECK(cuStreamCopyAttributes(stream, model));
}

static void change_stream(void (*change)(CUstream))
{
    struct job job = job_create();
    job_repeat(job);
    job_chain(job, 1);
    change(job.stream);
    job_repeat(job);
    job_print(job);
}

void order_stream_attribute(void)
{
    change_stream(set_remote_domain);
}

void order_stream_attribute_copied(void)
{
    change_stream(copy_remote_domain);
}

void order_stream_with_priority(void)
{
    struct job job = job_create();
    CHECK(cuStreamCreateWithPriority(&job.stream, CU_STREAM_NON_BLOCKING, -1));
    job_repeat(job);
    job_print(job);
}
