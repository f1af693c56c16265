/* Threads that launch at the same time. */
#include "tests/programs/scenarios.h"
#include "tests/programs/team.h"

enum {
    THREADS = 4,
    STEP_CHAINS = 8, /* enough that `auto` chooses only among graphs */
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
