/* Order between streams that no event sets up. These run with a deadline too long to help. */
#include "tests/programs/scenarios.h"
#include "tests/programs/signalling.h"
#include "tests/programs/team.h"

/* The first member has the legacy stream, so its copy must follow the last member's chain. */
static void take_turns(const struct member *member)
{
    struct job job = member->job;
    uint32_t words[WORDS];
    uint32_t hash = 0;
    for (uint32_t step = 0; step < STEPS; step++) {
        for (uint32_t turn = 0; turn < member->team->size; turn++) {
            if (turn == member->index)
                job_chain(job, step + turn);
            team_meet(member);
        }
        if (member->index == 0) {
            CHECK(cuMemcpyDtoHAsync(words, job.data, BYTES, job.stream));
            job_sync(job);
            hash = hash_words(hash, words, WORDS);
        }
    }
    if (member->index == 0)
        printf("read back: %08x\n", hash);
}

/* Four threads work on one buffer, and only the legacy stream's implicit waits order them. */
void streams_legacy_order_across_threads(void)
{
    struct job job = job_create();
    struct team team = {0};
    team_add(&team, job_on(job, NULL));
    team_add(&team, job_on(job, new_stream(CU_STREAM_DEFAULT)));
    team_add(&team, job_on(job, CU_STREAM_LEGACY));
    team_add(&team, job_on(job, new_stream(CU_STREAM_DEFAULT)));
    team_run(&team, take_turns);
    job_print(job);
}

/* Whatever the thread does on the second stream, the driver has the first one's work by then. */
void streams_order_of_one_thread(void)
{
    struct job first = job_create();
    struct job second = job_sibling(first, CU_STREAM_NON_BLOCKING, 1);
    struct signal signal = signal_create(first);
    for (uint32_t step = 1; step <= STEPS; step++) {
        job_chain(first, step);
        signal_set(signal, first, step);
        if (step % 3 == 0) {
            job_chain(second, step);
        } else if (step % 3 == 1) {
            job_sync(second);
        } else {
            signal_await(signal, second, step);
            job_chain(second, step);
            job_sync(second);
        }
        spin_until(signal.flag, step);
        CHECK(cuCtxSynchronize());
    }
    job_print(first);
    job_print(second);
    EXPECT(!*signal.timed_out);
}
