/* Launches on per-thread default streams. */
#include "tests/programs/scenarios.h"
#include "tests/programs/team.h"

enum {
    CHAINS = 3
};

static struct job per_thread_job(void)
{
    return job_on(job_create(), CU_STREAM_PER_THREAD);
}

static void long_run(struct job job, uint32_t salt)
{
    for (uint32_t i = 0; i < CHAINS; i++)
        job_chain(job, salt + i);
}

void per_thread_long_runs(void)
{
    struct job job = per_thread_job();
    FOR_STEPS (job, step)
        long_run(job, step);
    job_print(job);
}

void per_thread_given_attribute(void)
{
    struct job job = per_thread_job();
    FOR_STEPS (job, step) {
        long_run(job, step);
        if (step == STEPS / 2)
            set_remote_domain(job.stream);
    }
    job_print(job);
}

/* Each call that is not held comes after slow work, and before more that depends on it. */
void per_thread_among_other_calls(void)
{
    struct job job = per_thread_job();
    struct job other = job_on(job, new_stream(CU_STREAM_NON_BLOCKING));
    CUevent events[] = {new_event(CU_EVENT_DISABLE_TIMING), new_event(CU_EVENT_DEFAULT)};
    CUfunction delay = job_kernel(job, "delay");
    uint32_t words[WORDS] = {0};
    uint32_t hash = 0;
    FOR_STEPS (job, step) {
        LAUNCH(job, delay, U32(200));
        long_run(job, step);
        if (step % 4 == 0) {
            CHECK(cuMemsetD2D32Async(job.data, BYTES / 2, step, 4, 2, job.stream));
        } else if (step % 4 == 1) {
            CHECK(cuMemcpyDtoHAsync(words, job.data, BYTES, job.stream));
            job_sync(job);
            hash = hash_words(hash, words, WORDS);
        } else if (step % 4 == 2) {
            job_chain(job_on(job, NULL), step);
        } else {
            job_follow(other, job, events[step / 4 % 2]);
            LAUNCH(other, delay, U32(200));
            job_chain(other, step);
            job_follow(job, other, events[step / 4 % 2]);
        }
        long_run(job, step);
    }
    printf("read: %08x\n", hash);
    job_print(job);
}

void per_thread_idle_after_legacy_sync(void)
{
    struct job job = per_thread_job();
    uint32_t busy = 0;
    for (uint32_t step = 0; step < STEPS; step++) {
        long_run(job, step);
        CHECK(cuStreamSynchronize(CU_STREAM_LEGACY));
        busy += cuStreamQuery(job.stream) != CUDA_SUCCESS;
    }
    printf("busy after a sync: %u\n", busy);
    job_print(job);
}

/* It exits with work held. */
static void work_for_a_while(const struct member *member)
{
    for (uint32_t step = 0; step < STEPS / 8; step++) {
        job_sync(member->job);
        long_run(member->job, step);
    }
}

void per_thread_of_many_threads(void)
{
    struct job job = per_thread_job();
    struct team team = {0};
    for (uint32_t i = 0; i < 3; i++)
        team_add(&team, job_with(job, new_buffer(i)));
    for (int round = 0; round < 8; round++) {
        team_run(&team, work_for_a_while);
        team_print(&team);
    }
}

void per_thread_captured(void)
{
    struct job job = per_thread_job();
    FOR_STEPS (job, step) {
        long_run(job, step);
        if (step % 20 != 19)
            continue;
        CUgraph graph;
        CUgraphExec exec;
        CHECK(cuStreamBeginCapture(job.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        long_run(job, 0);
        CHECK(cuStreamEndCapture(job.stream, &graph));
        CHECK(cuGraphInstantiate(&exec, graph, 0));
        long_run(job, 1);
        CHECK(cuGraphLaunch(exec, job.stream));
        long_run(job, 2);
    }
    job_print(job);
}
