/* Runs the programs of tests/programs/findings, and checks what cgshim says about them.
 *
 * `check_findings` uses the simulated driver and `check_findings gpu [GLOB]` a real one, where each
 * check takes a few seconds. It needs no Criterion, and no files but itself, the library,
 * findings_program, pool_program and kernels.fatbin. */
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/behaviour/run.h"

#define PROGRAM "tests/programs/findings_program"
#define POOL_PROGRAM "tests/blocks/pool_program"
#define GRAPHS "CGSHIM_MODE=graph CGSHIM_MAX_HOLD_US=1000000 " /* whatever the machine's load */
#define COPY GRAPHS "CGSHIM_REALIGN=copy "
#define MISMATCH "event=static_mismatch "
#define LAYER_7 MISMATCH "kernel=absorb arg=1 offset=0 step=30 site=8 action=rebound "
#define MISALIGNED MISMATCH "cause=misaligned step=30 "
#define STALE "event=stale_pointer "
#define STALE_INPUT STALE "kernel=absorb_any arg=1 offset=0 size=1024 live=false "
#define WARNED .findings = {STALE_INPUT "cause=freed action=launched"}, .count = 3
#define REFUSED(finding)                                                          \
    .environment = "CGSHIM_AUDIT=error", .findings = {STALE finding}, .count = 3, \
    .prints = "after: 1\n", .logs = "refused"
#define REFUSED_EVERY_WAY(finding)                                                \
    .environment = "CGSHIM_AUDIT=error", .findings = {STALE finding}, .count = 1, \
    .other_findings = 4, .prints = "refused: 1 1 1 1 1\n", .logs = "refused"
#define BLOCK_INPUT STALE "kernel=absorb arg=1 kind=block pool=program size=1024 certainty=certain "
#define READER "kernel=absorb_any arg=1 "

enum {
    MOST_LISTED = 2,
    ANY_NUMBER = -1,
    SMALLEST_CAP = 1 << 20
};

struct check {
    const char *program;
    const char *environment;

    /* A pattern is a list of KEY=VALUE, each of which must be somewhere in one line of the dump. */
    const char *findings[MOST_LISTED]; /* all of them, in order */
    long count;                        /* of each, at the end */
    long other_findings;
    const char *events[2];
    const char *logs;
    const char *never_logs;
    bool has_no_dump;

    int status;
    const char *prints; /* in place of comparing with a run without the library */
    bool faults_unaided;
    bool needs_simulator;
    int replayed; /* the least share of the later launches, in percent */
    long realigned;
};

static const struct check checks[] = {
    {"mismatch/steady", GRAPHS, .events = {"event=step_found launches=15"}, .replayed = 20},
    {"mismatch/moved", GRAPHS "CGSHIM_LOG=info", .findings = {LAYER_7 "cause=moved live=true"},
     .count = 1,
     .events = {"event=graph_built", "event=step_pieces kind=graph kind=cut waits=true"},
     .logs = "at site 8 of step 30, argument 1 of absorb moved from 0x", .replayed = 50},
    {"mismatch/moved", GRAPHS "CGSHIM_LOG=info", .has_no_dump = true, .logs = "info: replayed",
     .never_logs = "step", .replayed = 50},
    {"mismatch/moved", "CGSHIM_MODE=observe CGSHIM_LOG=info", .has_no_dump = true,
     .logs = "at site 8 of step 30, argument 1 of absorb moved from 0x"},
    {"mismatch/moved", "", .findings = {LAYER_7 "cause=moved"}, .count = 1,
     .events = {"event=paths static_pointers=26 dynamic_pointers=0 launches=14 visits=60"}},
    {"mismatch/moved", "CGSHIM_MODE=observe", .findings = {LAYER_7 "cause=moved"}, .count = 1,
     .events = {"event=step_pieces step=59 launches=14 reason=mode", "event=summary replayed=0"}},
    {"mismatch/freed", GRAPHS "CGSHIM_BACKTRACE=on", .findings = {LAYER_7 "cause=freed live=false"},
     .count = 1, .events = {"event=static_mismatch backtrace=[\"findings_program+"},
     .replayed = 50},
    {"mismatch/reallocated", GRAPHS, .findings = {LAYER_7 "cause=reallocated live=false live=true"},
     .count = 1, .replayed = 50},
    {"mismatch/killed", "", .findings = {LAYER_7 "cause=moved"}, .status = 128 + SIGKILL},
    {"mismatch/killed_by_late_fault", GRAPHS, .findings = {MISMATCH "site=8 cause=freed"},
     .status = 128 + SIGKILL, .prints = "", .logs = "the device reported", .faults_unaided = true,
     .needs_simulator = true},
    {"mismatch/many_launches", GRAPHS,
     .findings = {MISALIGNED "site=31 arg=1 new_align=4", MISALIGNED "site=33 arg=1 new_align=8"},
     .count = 30, .events = {"event=step_found launches=326"}, .replayed = 50},
    {"mismatch/many_in_struct", GRAPHS,
     .findings = {MISALIGNED "kernel=absorb_many arg=1 offset=248", MISALIGNED "arg=1 offset=264"},
     .count = 30, .replayed = 50},
    {"mismatch/everything", "", .findings = {MISMATCH "cause=moved site=0"}, .count = 1,
     .other_findings = 31,
     .events = {"event=finding_counts omitted=294", "event=summary static_mismatches=326"}},
    {"mismatch/everything", "CGSHIM_DUMP=/dev/full", .has_no_dump = true, .logs = "CGSHIM_DUMP"},
    /* It fills the dump only if every freed address comes straight back. */
    {"mismatch/flood", "CGSHIM_DUMP_MB=1 CGSHIM_BACKTRACE=on", .other_findings = ANY_NUMBER,
     .events = {"event=truncated limit_bytes=1048576", "event=summary static_mismatches=512"},
     .logs = "CGSHIM_DUMP_MB", .needs_simulator = true},

    {"realign/read", COPY, .findings = {MISALIGNED "kernel=absorb_quads arg=1 action=copied"},
     .count = 30, .faults_unaided = true, .replayed = 50, .realigned = 30},
    {"realign/write", COPY, .findings = {MISALIGNED "kernel=stir_quads arg=0 action=copied"},
     .count = 30, .faults_unaided = true, .replayed = 50, .realigned = 30},
    {"realign/write", COPY "CGSHIM_MODE=direct", .findings = {MISALIGNED "action=copied"},
     .count = 30, .faults_unaided = true, .realigned = 30},
    {"realign/read", GRAPHS, .findings = {MISALIGNED "kernel=absorb_quads action=rebound"},
     .count = 1, .status = 1, .prints = "", .logs = "error 716"},
    {"realign/large", COPY "CGSHIM_REALIGN_MAX_MB=1", .findings = {MISALIGNED "action=rebound"},
     .count = 30, .logs = "CGSHIM_REALIGN_MAX_MB", .replayed = 50},
    {"realign/aliased", COPY, .findings = {MISALIGNED "kernel=absorb_twice arg=0 action=rebound"},
     .count = 30, .logs = "same allocation", .replayed = 50},

    {"audit/sound", .environment = "CGSHIM_AUDIT=error"},
    {"audit/captured", "", WARNED, .logs = "argument 1 of absorb"},
    {"audit/captured", "CGSHIM_MODE=observe", WARNED, .logs = "stale pointer"},
    {"audit/captured", "", .has_no_dump = true, .logs = "warning: stale pointer"},
    {"audit/captured", .environment = "CGSHIM_AUDIT=off"},
    {"audit/captured", "CGSHIM_AUDIT=error", .findings = {STALE_INPUT "action=refused"}, .count = 3,
     .prints = "before: 0\nafter: 1\n", .logs = "refused"},
    {"audit/pooled", "", WARNED, .logs = "stale"},
    {"audit/pooled", "", .has_no_dump = true, .logs = "warning: stale pointer"},
    {"audit/reallocated", "", .findings = {STALE_INPUT "cause=reallocated live=true"}, .count = 3,
     .logs = "reallocated"},
    {"audit/in_struct", "", .findings = {STALE "kernel=absorb_twice arg=1 offset=24"}, .count = 3,
     .logs = "byte 24"},
    {"audit/clone", "", WARNED, .logs = "stale"},
    {"audit/child", "", WARNED, .logs = "stale"},
    {"audit/child_updated", "", WARNED, .logs = "stale"},
    {"audit/node_updated", "", WARNED, .logs = "stale"},
    {"audit/graph_updated", "", WARNED, .logs = "stale"},
    {"audit/disabled", "", WARNED, .logs = "stale"},
    {"audit/transfers", "CGSHIM_AUDIT=error",
     .findings = {STALE "kernel=memset arg=0", STALE "kernel=memcpy arg=1"}, .count = 3,
     .prints = "before: 0\nafter: 1\n", .logs = "refused"},
    {"nodes/memset", REFUSED_EVERY_WAY("kernel=memset arg=0 cause=freed")},
    {"nodes/memcpy", REFUSED_EVERY_WAY("kernel=memcpy arg=1 cause=freed")},

    /* Each of these exits with 1 if one of its sound graphs is refused. */
    {"audit/dead_when_given", REFUSED(READER "cause=freed")},
    {"audit/given_again", REFUSED(READER "cause=freed")},
    {"audit/past_the_end", REFUSED(READER "cause=freed")},
    {"audit/after_reset", REFUSED(READER "cause=freed")},
    {"audit/remapped", REFUSED(READER "cause=freed kind=mapped")},
    {"audit/registered_again", REFUSED(READER "cause=freed kind=registered")},
    {"audit/padding", REFUSED("kernel=absorb_twice arg=1 offset=24")},
    {"audit/opened_twice", REFUSED(READER "cause=freed kind=imported")},
    /* A real driver need not give up an address, or give the same one again. */
    {"audit/host_address", REFUSED(READER "cause=freed kind=device"), .needs_simulator = true},
    {"audit/freed_in_capture", REFUSED(READER "cause=freed kind=mapped"), .needs_simulator = true},
    {"audit/reserved_again", REFUSED(READER "cause=freed kind=mapped"), .needs_simulator = true},
    {"audit/opened_again", REFUSED(READER "cause=reallocated"), .needs_simulator = true},
    {"audit/uploads", REFUSED("kernel=memcpy arg=1 cause=reallocated"), .needs_simulator = true},

    {"pool/version", "", .prints = "version 1\n", .events = {"event=coverage python=null"}},
    {"pool/freed", "", .findings = {BLOCK_INPUT "cause=freed action=launched"}, .count = 3,
     .events = {"event=program_graph launches=4 nodes=2 pointers=4 in_blocks=2 unreported=0",
                "event=coverage program=2"},
     .logs = "stale pointer"},
    {"pool/freed", "", .has_no_dump = true, .logs = "run with CGSHIM_DUMP"},
    {"pool/freed", .environment = "CGSHIM_AUDIT=off"},
    {"pool/freed", REFUSED("kind=block")},
    {"pool/reused_in_capture", "", .findings = {BLOCK_INPUT "cause=reallocated"}, .count = 3,
     .logs = "reallocated"},
    {"pool/temporary_in_graph_pool", .environment = "CGSHIM_AUDIT=error"},
    {"pool/temporary_given_away", "CGSHIM_AUDIT=error",
     .findings = {STALE "certainty=possible action=launched", BLOCK_INPUT "action=refused"},
     .count = 3, .events = {"event=summary stale_pointers=1"}, .prints = "after: 0\nafter: 1\n",
     .logs = "possibly a stale pointer"},
    {"pool/leftover", .environment = "CGSHIM_AUDIT=error"},
    {"pool/leftover_on_other_thread", "CGSHIM_AUDIT=error",
     .findings = {STALE "certainty=possible action=launched"}, .count = 3,
     .logs = "possibly a stale pointer"},
    {"pool/block_and_arena", COPY, .has_no_dump = true, .logs = "same allocation", .realigned = 1},
    {"pool/reused_in_capture", "", .has_no_dump = true, .logs = "reallocated"},
    {"pool/threads", REFUSED("kind=block")},
    {"pool/steady_replay", "", .has_no_dump = true, .prints = "no slower", .needs_simulator = true},
};

static bool on_gpu;

static bool has_field(const char *line, const char *field, int length)
{
    int key = (int)strcspn(field, "=");
    const char *value = field + key + 1;
    const char *const endings[] = {"\"", ",", "}"};
    bool found = false;
    for (size_t i = 0; !found && i < 3; i++) {
        char *text = format("\"%.*s\": %s%.*s%s", key, field, i == 0 ? "\"" : "", length - key - 1,
                            value, *value == '[' ? "" : endings[i]);
        found = memmem(line, strcspn(line, "\n"), text, strlen(text));
        free(text);
    }
    return found;
}

static bool matches(const char *line, const char *pattern)
{
    for (int length; (length = (int)strcspn(pattern, " ")); pattern += length + !!pattern[length])
        if (!has_field(line, pattern, length))
            return false;
    return true;
}

static const char *next_line(const char *line)
{
    line += strcspn(line, "\n");
    return line + !!*line;
}

static const char *last_match(const char *dump, const char *pattern)
{
    const char *found = NULL;
    for (const char *line = dump; *line; line = next_line(line))
        found = matches(line, pattern) ? line : found;
    return found;
}

static bool has_count(const char *dump, const char *line, long id, long count)
{
    const char *counts = last_match(dump, "event=finding_counts");
    char *entry = format("{\"id\": %ld, \"count\": %ld}", id, count);
    char *own = format("\"count\": %ld ", count);
    bool found =
        counts && strstr(counts, entry) && memmem(line, strcspn(line, "\n"), own, strlen(own));
    free(entry);
    free(own);
    return found;
}

static const char *check_findings(const struct check *check, const char *dump)
{
    long listed = 0;
    long others = 0;
    for (const char *line = dump; *line; line = next_line(line)) {
        if (!matches(line, MISMATCH) && !matches(line, STALE))
            continue;
        if (listed == MOST_LISTED || !check->findings[listed])
            others++;
        else if (!matches(line, check->findings[listed]))
            return "a finding is not the one expected";
        else if (check->count && !has_count(dump, line, listed, check->count))
            return "a finding has the wrong count";
        else
            listed++;
    }
    if ((listed < MOST_LISTED && check->findings[listed]) ||
        (others != check->other_findings && check->other_findings != ANY_NUMBER))
        return "there are too few findings, or too many";
    return NULL;
}

static const char *check_dump(const struct check *check, const char *dump)
{
    for (size_t i = 0; i < 2 && check->events[i]; i++)
        if (!last_match(dump, check->events[i]))
            return "an event is missing";
    if (strlen(dump) > SMALLEST_CAP)
        return "the dump is too large";
    return check->has_no_dump || *dump ? check_findings(check, dump) : "there is no dump";
}

static struct run run_program(const struct check *check, bool with_library, const char *environment)
{
    bool has_pool = fnmatch("pool/*", check->program, 0) == 0;
    return run_command((struct command){.program = has_pool ? POOL_PROGRAM : PROGRAM,
                                        .arguments = {check->program},
                                        .environment = environment,
                                        .with_library = with_library,
                                        .with_dump = with_library && !check->has_no_dump,
                                        .on_gpu = on_gpu});
}

static bool faults_unaided(const struct check *check)
{
    struct run plain = run_program(check, false, "");
    bool faults = strstr(plain.err, "error 716");
    run_free(&plain);
    return faults;
}

static const char *check_output(const struct check *check, const struct run *run)
{
    if (check->prints)
        return strstr(run->out, check->prints) ? NULL : "it printed something else";
    if (check->faults_unaided && !faults_unaided(check))
        return "it does not fault without the library";
    struct run plain = run_program(check, false, check->faults_unaided ? "ALIGNED=1" : "");
    bool same = *plain.out && strcmp(plain.out, run->out) == 0;
    run_free(&plain);
    return same ? NULL : "its output differs from that without the library";
}

static const char *check_run(const struct check *check, const struct run *run)
{
    if (run->status != check->status)
        return "its exit status is wrong";
    if (check->logs ? !strstr(run->err, check->logs) : *run->err != '\0')
        return "its log is not as expected";
    if (check->never_logs && strstr(run->err, check->never_logs))
        return "it logs something that it should not";
    if (100 * run_stat(run, "steady.replayed") < check->replayed * run_stat(run, "steady.launches"))
        return "too little was replayed";
    if (run_stat(run, "realigned") != check->realigned)
        return "the wrong number of launches were re-aligned";
    const char *fault = check_dump(check, run->dump);
    return fault ? fault : check_output(check, run);
}

int main(int argc, char **argv)
{
    int failed = 0;
    on_gpu = argc > 1 && strcmp(argv[1], "gpu") == 0;
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (const struct check *check = checks; check < checks + sizeof checks / sizeof *checks;
         check++) {
        if ((on_gpu && check->needs_simulator) ||
            (argc > 2 && fnmatch(argv[2], check->program, 0))) {
            printf("%-4s %s %s\n", "skip", check->program, check->environment);
            continue;
        }
        struct run run = run_program(check, true, check->environment);
        const char *fault = check_run(check, &run);
        printf("%-4s %s %s\n", fault ? "FAIL" : "ok", check->program, check->environment);
        if (fault)
            printf("%s\n%s%.1000s%.5000s\n", fault, run.out, run.err, next_line(run.dump));
        failed += fault != NULL;
        run_free(&run);
    }
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
