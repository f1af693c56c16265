/* The counters and the stats file. */
#include <criterion/criterion.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shim/report/counters.h"
#include "shim/report/stats.h"
#include "tests/unit/report/scratch.h"

enum {
    THREADS = 4,
    ROUNDS = 20000
};

TestSuite(stats, .init = scratch_enter, .fini = scratch_leave);

Test(stats, the_file_and_the_log_give_the_counts)
{
    static struct flush_cause causes[] = {{.name = "cuA"}, {.name = "cuB"}, {.name = "cuA"}};

    load_knobs("STATS", "stats.json", "MODE", "graph", "LOG", "info");
    stats_start();
    counters_add_direct(REASON_FIRST_LAUNCH, 10);
    counters_add_direct(REASON_WARMUP, 30);
    counters_add_replayed(60);
    for (int i = 0; i < 4; i++)
        counters_add_flush(&causes[i % 3]);
    counters_add(COUNTER_PATCHED, 7);
    counters_note_cache_bytes(900);
    counters_note_cache_bytes(100);
    counters_note_pass_through("first");
    counters_note_pass_through("second");
    stats_finish();

    const char *text = text_of("stats.json");

    expect_part(text, "{\"version\": 1, \"pid\": ");
    expect_part(text, "\"mode\": \"graph\", \"launches\": 100, \"replayed\": 60, "
                      "\"direct\": {\"first_launch\": 10, \"warmup\": 30}, "
                      "\"steady\": {\"launches\": 60, \"replayed\": 60}, "
                      "\"flushes\": {\"cuA\": 3, \"cuB\": 1}");
    expect_part(text, "\"patched\": 7");
    expect_part(text, "\"cache_peak_bytes\": 900");
    expect_part(text, "\"pass_through\": \"first\"}\n");
    expect_part(logged(), "replayed 60 of 100 launches (60%, and 100% in the steady state)");
    expect_part(logged(), "the rest: warmup\n");
}

Test(stats, a_run_with_no_launches_has_no_first_replay)
{
    load_knobs("STATS", "stats.json");
    stats_start();
    stats_finish();
    expect_part(text_of("stats.json"), "\"first_replay_us\": null, \"pass_through\": null}");
    cr_expect_str_empty(logged());
}

Test(stats, the_steady_part_is_always_a_little_over_half)
{
    struct totals totals;

    for (int i = 0; i < 100; i++)
        counters_add_direct(REASON_WARMUP, 1);
    for (int i = 0; i < 100000; i++) {
        counters_add_replayed(1);
        counters_read(&totals);
        if (totals.steady.launches * 2 < totals.whole.launches ||
            totals.steady.launches * 5 > totals.whole.launches * 3)
            cr_assert_fail("the steady part is wrong after %d replays", i);
    }
    cr_expect_eq(totals.steady.replayed, totals.steady.launches);
}

Test(stats, the_time_to_the_first_replay_runs_from_the_first_launch)
{
    struct totals totals;

    counters_add_direct(REASON_WARMUP, 1);
    usleep(2000);
    counters_add_replayed(1);
    counters_read(&totals);
    cr_expect_geq(totals.first_replay_us, 2000);
}

static void *count_much(void *cause)
{
    for (int i = 0; i < ROUNDS; i++) {
        counters_add_direct(REASON_THREADS, 1);
        counters_add_replayed(2);
        counters_add_flush(cause);
    }
    return NULL;
}

Test(stats, threads_lose_no_counts)
{
    static struct flush_cause cause = {.name = "cuShared"};
    pthread_t threads[THREADS];
    struct totals totals;

    for (int i = 0; i < THREADS; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, count_much, &cause), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    counters_read(&totals);
    cr_expect_eq(totals.whole.launches, 3UL * THREADS * ROUNDS);
    cr_expect_eq(totals.whole.replayed, 2UL * THREADS * ROUNDS);
    cr_expect_eq(totals.flush_causes, &cause);
    cr_expect_null(cause.next);
}

Test(stats, an_unwritable_file_is_named_at_the_start_and_only_then)
{
    load_knobs("STATS", "missing/stats.json");
    stats_start();
    expect_part(logged(), "CGSHIM_STATS=missing/stats.json: No such file or directory");
    stats_finish();
    cr_expect_eq(occurrences(logged(), "\n"), 1);
}

Test(stats, a_relative_name_stays_put_after_a_chdir)
{
    load_knobs("STATS", "stats.json");
    stats_start();
    mkdir("elsewhere", 0700);
    cr_assert_eq(chdir("elsewhere"), 0);
    stats_finish();
    expect_part(text_of("../stats.json"), "\"launches\": 0");
}

Test(stats, standard_error_as_the_file_keeps_what_the_program_writes)
{
    dprintf(STDERR_FILENO, "before\n");
    load_knobs("STATS", "/dev/stderr");
    stats_start();
    stats_finish();
    dprintf(STDERR_FILENO, "after\n");
    expect_part(logged(), "before\n{\"version\": 1");
    expect_part(logged(), "}\nafter\n");
}
