/* The dump: its cap, and what the disk, the program and other processes may do to it. */
#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shim/report/counters.h"
#include "shim/report/dump.h"
#include "shim/report/stats.h"
#include "tests/unit/report/scratch.h"

enum {
    MIB = 1 << 20
};

TestSuite(dump, .init = scratch_enter, .fini = scratch_leave);

static void start(void)
{
    load_knobs("DUMP", "dump.jsonl", "DUMP_MB", "1");
    dump_start();
}

static bool write_event(const char *name, int numbers)
{
    struct json *event = dump_begin(name);

    if (!event)
        return false;
    json_open_array(event, "numbers");
    for (int i = 0; i < numbers; i++)
        json_number(event, NULL, 12345678);
    json_close_array(event);
    dump_end(event);
    return true;
}

static void write_until_refused(void)
{
    for (int i = 0; write_event("filler", 100); i++) {
        if (i > 10000)
            cr_assert_fail("the dump never fills");
    }
}

/* Checks that every line is whole, and gives the events in order with runs shown once. */
static const char *events_in(const char *path)
{
    static char names[256];
    char previous[32] = "";
    int length = 0;

    for (const char *line = text_of(path); *line; line = strchr(line, '\n') + 1) {
        char name[32];
        const char *end = strchr(line, '\n');

        if (!end || end[-1] != '}' || sscanf(line, "{\"event\": \"%31[a-z]\"", name) != 1)
            cr_assert_fail("a broken line: %.200s", line);
        if (strcmp(name, previous) != 0)
            length += snprintf(names + length, sizeof names - length, " %s", name);
        memcpy(previous, name, sizeof name);
    }
    return names + 1;
}

static int descriptor_of(const char *path)
{
    struct stat wanted;
    struct stat found;

    cr_assert_eq(stat(path, &wanted), 0);
    for (int descriptor = 0; descriptor < 1024; descriptor++) {
        if (fstat(descriptor, &found) == 0 && found.st_ino == wanted.st_ino)
            return descriptor;
    }
    return -1;
}

Test(dump, there_is_none_unless_it_is_asked_for)
{
    load_knobs("MODE", "observe");
    dump_start();
    cr_expect_null(dump_begin("event"));
}

Test(dump, it_replaces_an_old_one_and_is_readable_at_every_moment)
{
    FILE *old = fopen("dump.jsonl", "we");

    fputs("an old run\n", old);
    fclose(old);
    start();
    write_event("one", 1);
    cr_expect_str_eq(events_in("dump.jsonl"), "header one");
    expect_part(text_of("dump.jsonl"), "\"version\": 1, \"cgshim\": \"" CGSHIM_VERSION "\"");
    expect_part(text_of("dump.jsonl"), "\"CGSHIM_DUMP_MB\": \"1\"");
    stats_finish();
    cr_expect_not(write_event("late", 1));
    cr_expect_str_eq(events_in("dump.jsonl"), "header one summary");
}

Test(dump, the_cap_keeps_room_for_the_last_events)
{
    start();
    write_until_refused();
    cr_expect_str_eq(events_in("dump.jsonl"), "header filler truncated");
    dump_use_reserve();
    write_event("huge", 50000);
    write_event("paths", 1000);
    stats_finish();
    cr_expect_str_eq(events_in("dump.jsonl"), "header filler paths summary truncated");
    cr_expect_leq(strlen(text_of("dump.jsonl")), MIB);
    cr_expect_eq(occurrences(logged(), "\n"), 1);
}

Test(dump, an_overlong_event_costs_only_itself)
{
    start();
    write_event("overlong", MIB / 8);
    write_event("next", 1);
    cr_expect_str_eq(events_in("dump.jsonl"), "header next");
    expect_part(logged(), "left out of the dump");
}

Test(dump, a_disk_that_fills_costs_one_warning_and_leaves_whole_lines)
{
    start();
    limit_file_size(10000);
    errno = EDOM;
    write_until_refused();
    cr_expect_eq(errno, EDOM);
    stats_finish();
    cr_expect_str_eq(events_in("dump.jsonl"), "header filler");
    expect_part(logged(), "giving up on CGSHIM_DUMP");
    cr_expect_eq(occurrences(logged(), "\n"), 1);
}

Test(dump, a_disk_that_is_full_from_the_start_costs_one_warning)
{
    load_knobs("DUMP", "/dev/full");
    dump_start();
    cr_expect_not(write_event("one", 1));
    expect_part(logged(), "No space left on device");
    cr_expect_eq(occurrences(logged(), "\n"), 1);
}

Test(dump, it_goes_on_when_the_program_reuses_its_descriptor)
{
    start();

    int ours = descriptor_of("dump.jsonl");

    cr_assert_eq(dup2(open("data", O_WRONLY | O_CREAT, 0600), ours), ours);
    write_event("one", 1);
    stats_finish();
    cr_expect_str_eq(events_in("dump.jsonl"), "header one summary");
    cr_expect_eq(write(ours, "theirs", 6), 6);
    cr_expect_str_eq(text_of("data"), "theirs");
}

Test(dump, it_does_not_take_a_standard_descriptor_that_the_program_closed)
{
    close(STDIN_FILENO);
    start();
    cr_expect_gt(descriptor_of("dump.jsonl"), STDERR_FILENO);
}

Test(dump, a_file_in_use_is_left_to_its_writer)
{
    int other = open("dump.jsonl", O_WRONLY | O_CREAT, 0600);
    char sibling[64];

    cr_assert_eq(flock(other, LOCK_EX), 0);
    cr_assert_eq(write(other, "theirs", 6), 6);
    start();
    snprintf(sibling, sizeof sibling, "dump.%d.jsonl", getpid());
    cr_expect_str_eq(text_of("dump.jsonl"), "theirs");
    cr_expect_str_eq(events_in(sibling), "header");
    expect_part(logged(), sibling);
}

Test(dump, other_writers_are_told_that_the_file_is_in_use)
{
    start();
    cr_expect_neq(flock(open("dump.jsonl", O_WRONLY), LOCK_EX | LOCK_NB), 0);
}

Test(dump, a_child_forked_in_the_middle_of_an_event_neither_writes_nor_waits)
{
    start();

    struct json *event = dump_begin("parent");
    pid_t child = fork();
    int status = -1;

    if (child == 0)
        _exit(write_event("child", 1));
    dump_end(event);
    waitpid(child, &status, 0);
    cr_expect_eq(status, 0);
    cr_expect_str_eq(events_in("dump.jsonl"), "header parent");
}

Test(dump, a_counter_is_rewritten_in_place)
{
    start();
    struct json *event = dump_begin("counted");
    uint64_t offset = dump_end_with_counter(event, json_counter(event, "count", 1));

    write_event("before", 1);
    dump_set_counter(offset, 1234);
    dump_set_counter(offset, UINT64_MAX); /* too long for its place */
    write_event("after", 1);
    cr_expect_eq(occurrences(text_of("dump.jsonl"), "\"count\": 1234        }\n"), 1);
    cr_expect_str_eq(events_in("dump.jsonl"), "header counted before after");
}
