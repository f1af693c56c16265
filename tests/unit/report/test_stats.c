/* The counters and the stats file. */
#include <criterion/criterion.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shim/report/counters.h"
#include "shim/report/output.h"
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
    counters_add(COUNTER_GRAPH_LAUNCHES, 30);
    counters_add(COUNTER_GRAPH_NODES, 62);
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
    expect_part(text, "\"nodes_per_graph_launch\": 2.07");
    expect_part(text, "\"cache_peak_bytes\": 900");
    expect_part(text, "\"pass_through\": \"first\"}\n");
    expect_part(logged(), "replayed 60 of 100 launches (60%, and 100% in the steady state)");
    expect_part(logged(), "nodes per graph launch: 2.07;");
    expect_part(logged(), "the rest: warmup\n");
}

Test(stats, a_run_with_no_launches_has_no_first_replay)
{
    load_knobs("STATS", "stats.json");
    stats_start();
    stats_finish();
    expect_part(text_of("stats.json"), "\"nodes_per_graph_launch\": null");
    expect_part(text_of("stats.json"), "\"timing\": null, \"first_replay_us\": null, ");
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

static void await_part(const char *part)
{
    for (int ms = 0; ms < 60000 && !strstr(text_of("stats.json"), part); ms++)
        usleep(1000);
    expect_part(text_of("stats.json"), part);
}

Test(stats, the_file_follows_the_counters_from_the_start)
{
    load_knobs("STATS", "stats.json");
    stats_start();
    expect_part(text_of("stats.json"), "\"finished\": false, \"mode\": \"auto\", \"launches\": 0");
    stats_keep_current();
    counters_add_replayed(5);
    await_part("\"launches\": 5,");
    counters_note_pass_through("why");
    await_part("\"why\"}  ");
    stats_finish();
    counters_add_replayed(5);
    usleep(50000);
    expect_part(text_of("stats.json"), "\"finished\": true, \"mode\": \"auto\", \"launches\": 5");
    cr_expect_str_eq(strstr(text_of("stats.json"), "\"why"), "\"why\"}\n");
}

static void replace(struct output *output, const char *text)
{
    char line[2048];
    size_t length = (size_t)snprintf(line, sizeof line, "%s", text);

    output_replace(output, &(struct json){.text = line, .capacity = sizeof line, .length = length});
}

Test(stats, a_line_replaces_a_longer_or_a_shorter_one)
{
    const char *lines[] = {"[1, 2]\n", "[1, 2, 3, 4]\n", "[1]\n", "[2]\n"};
    struct output output = {0};

    load_knobs("STATS", "stats.json");
    output_open(&output, "CGSHIM_STATS", "stats.json");
    for (size_t i = 0; i < sizeof lines / sizeof lines[0]; i++) {
        replace(&output, lines[i]);
        cr_expect_str_eq(text_of("stats.json"), lines[i]);
    }
}

Test(stats, a_line_that_does_not_fit_leaves_the_one_before)
{
    static char line[2000];
    struct output output = {0};

    load_knobs("STATS", "stats.json");
    output_open(&output, "CGSHIM_STATS", "stats.json");
    replace(&output, "[1]\n");
    limit_file_size(1000);
    replace(&output, memset(line, '2', sizeof line - 1));

    const char *text = text_of("stats.json");

    cr_expect_eq(strncmp(text, "[1]\n", 4), 0);
    cr_expect_eq(strspn(text + 4, " "), strlen(text + 4));
    expect_part(logged(), "giving up on CGSHIM_STATS");
}
