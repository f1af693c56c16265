/* Threads that launch at the same time. */
#include <stdatomic.h>

#include "tests/programs/scenarios.h"
#include "tests/programs/team.h"

enum {
    THREADS = 4,
    STEP_CHAINS = 8, /* enough that `auto` chooses only among graphs */
    CHUNKS = 250,
    CHUNK_US = 3000,
    PACE_US = 200,
    PACED_STEPS = 1000,
};

/* So many that the warm-up of `auto`, which is longer on a loaded machine, stays a small share. */
static void run_long_steps(const struct member *member)
{
    for (uint32_t step = 0; step < 3 * STEPS; job_sync(member->job), step++) {
        for (uint32_t i = 0; i < STEP_CHAINS; i++)
            job_chain(member->job, step + i);
    }
}

static void run_on_own_streams(unsigned flags)
{
    struct job job = job_create();
    struct team team = {0};
    for (uint32_t i = 0; i < THREADS; i++)
        team_add(&team, job_sibling(job, flags, i));
    team_run(&team, run_long_steps);
    team_print(&team);
}

void streams_one_for_each_thread(void)
{
    run_on_own_streams(CU_STREAM_NON_BLOCKING);
}

void streams_blocking_one_for_each_thread(void)
{
    run_on_own_streams(CU_STREAM_DEFAULT);
}

/* Work in the background, as in double buffering: one chunk is always queued behind the one that
 * runs. Each takes longer than the builder may hold back other streams. */
struct background {
    struct job job;
    CUfunction delay;
    CUevent ends[2];
    uint32_t chunks;
    atomic_bool is_ending; /* the rest take no time, and keep the count of launches the same */
};

static void queue_chunk(struct background *background)
{
    if (background->chunks == CHUNKS)
        return;
    LAUNCH(background->job, background->delay, U32(background->is_ending ? 0 : CHUNK_US));
    CHECK(cuEventRecord(background->ends[background->chunks++ % 2], background->job.stream));
}

static void start_background(struct background *background, struct job job)
{
    *background = (struct background){
        .job = job_sibling(job, CU_STREAM_NON_BLOCKING, 1),
        .delay = job_kernel(job, "delay"),
        .ends = {new_event(CU_EVENT_DISABLE_TIMING), new_event(CU_EVENT_DISABLE_TIMING)},
    };
    queue_chunk(background);
    queue_chunk(background);
}

static CUevent oldest_end(const struct background *background)
{
    return background->ends[background->chunks % 2];
}

static void *keep_busy(void *argument)
{
    struct background *background = argument;
    CHECK(cuCtxSetCurrent(background->job.context));
    while (background->chunks < CHUNKS) {
        CHECK(cuEventSynchronize(oldest_end(background)));
        queue_chunk(background);
    }
    return NULL;
}

static void run_paced_steps(struct job job, struct background *background, bool feeds_it)
{
    for (uint32_t step = 0; step < PACED_STEPS; job_sync(job), step++) {
        if (feeds_it && cuEventQuery(oldest_end(background)) == CUDA_SUCCESS)
            queue_chunk(background);
        for (uint32_t i = 0; i < STEP_CHAINS; i++)
            job_chain(job, step + i);
        usleep(PACE_US);
    }
    background->is_ending = true;
}

void streams_other_thread_always_busy(void)
{
    struct job job = job_create();
    struct background background;
    start_background(&background, job);
    pthread_t thread = start_thread(keep_busy, &background);
    run_paced_steps(job, &background, false);
    pthread_join(thread, NULL);
    job_print(job);
}

void streams_other_stream_always_busy(void)
{
    struct job job = job_create();
    struct background background;
    start_background(&background, job);
    run_paced_steps(job, &background, true);
    keep_busy(&background);
    job_print(job);
}

/* Each sync must cover the thread's own launches, whoever else sends them. */
static void run_and_read_back(const struct member *member)
{
    struct job job = member->job;
    uint32_t words[WORDS];
    uint32_t hash = 0;
    for (uint32_t step = 0; step < STEPS; step++) {
        job_chain(job, hash);
        CHECK(cuMemcpyDtoHAsync(words, job.data, BYTES, job.stream));
        job_sync(job);
        hash = hash_words(hash, words, WORDS);
    }
}

/* Each thread has a buffer of its own, so only its own order shows in the results. */
void streams_shared_by_threads(void)
{
    struct job job = job_create();
    struct team team = {0};
    for (uint32_t i = 0; i < THREADS; i++)
        team_add(&team, job_with(job, new_buffer(i)));
    job_repeat(job);
    team_run(&team, run_and_read_back);
    team_print(&team);
}

/* The second member syncs its stream after every third launch of the first. */
static void launch_or_sync(const struct member *member)
{
    struct job job = member->job;
    bool is_launcher = member->index == 0;
    for (uint32_t step = 0; step < STEPS / 4; job_sync(job), step++) {
        CHECK(job_try(job, job.twist, STIR_ARGS(job, step)));
        for (uint32_t turn = 0; turn < STEP_CHAINS * CHAIN / 3; turn++) {
            for (uint32_t i = 0; is_launcher && i < 3; i++)
                CHECK(job_try(job, job.stir, STIR_ARGS(job, turn + i)));
            team_meet(member);
            if (!is_launcher)
                job_sync(job);
            team_meet(member);
        }
    }
}

void streams_sync_cuts_no_other_batch(void)
{
    struct job job = job_create();
    struct team team = {0};
    team_add(&team, job);
    team_add(&team, job_sibling(job, CU_STREAM_NON_BLOCKING, 1));
    team_run(&team, launch_or_sync);
    team_print(&team);
}
