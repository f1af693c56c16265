/* Chooses knobs for a seed, and judges the runs. */
#include "tests/stress/property.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/stress/dice.h"

const char *const mode_names[MODES] = {"graph", "auto", "direct", "observe", "off", "steady"};

/* Each is left alone half of the time. */
static const struct {
    const char *name;
    const char *values[4];
} knobs[] = {
    {"CGSHIM_WARMUP", {"1", "1", "2", "12"}},
    {"CGSHIM_MIN_NODES", {"2", "3", "3", "1024"}},
    {"CGSHIM_MAX_NODES", {"1", "4", "17", "1024"}},
    {"CGSHIM_MAX_HOLD_US", {"1", "40", "20000", "10000000"}},
    {"CGSHIM_MAX_AGE_US", {"1", "100", "1000", "0"}},
    {"CGSHIM_POOL_MB", {"0", "1", "1", "1024"}},
    {"CGSHIM_CACHE_MB", {"0", "1", "1", "65536"}},
    {"CGSHIM_REALIGN", {"copy", "copy", "copy", "rebind"}},
    {"CGSHIM_AUDIT", {"off", "error", "error", "error"}},
    {"CGSHIM_SHORTCUTS", {"off", "off", "on", "on"}},
    {"CGSHIM_EXCLUDE", {"twist", "absorb_*", "none", "none"}},
    {"SIM_QUEUE_DEPTH", {"1", "4", "32", "100000"}},
    {"SIM_INSTANTIATE_WAITS", {"1", "1", "1", "0"}},
};

static char *choose_environment(enum mode mode, bool has_thread, struct dice *dice)
{
    static const char *const threads[] = {"on", "nap"};
    char *text = format("CGSHIM_LOG=error CGSHIM_MODE=%s CGSHIM_THREAD=%s", mode_names[mode],
                        has_thread ? PICK_FROM(dice, threads) : "off");
    for (size_t i = 0; i < LENGTH(knobs); i++) {
        if (one_in(dice, 2))
            continue;
        char *longer = format("%s %s=%s", text, knobs[i].name, PICK_FROM(dice, knobs[i].values));
        free(text);
        text = longer;
    }
    return text;
}

/* A program that launches through a library cannot count for itself, so the simulator does. */
static long launches_of(const struct run *plain)
{
    const char *count = strstr(plain->out, "launches: ");
    return count ? strtol(strchr(count, ' '), NULL, 10)
                 : run_calls(plain, "cuLaunchKernel") + run_calls(plain, "cuLaunchKernelEx");
}

char *property_compare(const struct run *plain, const struct run *run)
{
    long launches = run_stat(run, "launches");
    if (plain->status != 0 || launches_of(plain) == 0)
        return format("without the library its status was %d\n%.3000s", plain->status, plain->err);
    if (run->status == RUN_TIMED_OUT)
        return format("it timed out");
    if (run->status != 0)
        return format("its exit status was %d", run->status);
    if (strcmp(run->out, plain->out) != 0)
        return format("it printed\n%sin place of\n%s", run->out, plain->out);
    if (launches != launches_of(plain))
        return format("the stats count %ld launches, not %ld", launches, launches_of(plain));
    if (launches != run_stat(run, "replayed") + run_stat_sum(run, "direct"))
        return format("replayed and direct launches do not add up");
    return NULL;
}

static char *check_conduct(enum mode mode, const struct run *run)
{
    if (*run->err)
        return format("the library was not silent");
    if (run_passed_through(run))
        return format("the library gave up");
    if (mode > MODE_AUTO && mode != MODE_STEADY && run_stat(run, "replayed"))
        return format("launches were replayed");
    if (run_stat(run, "stale_pointers"))
        return format("the audit found fault with a sound graph");
    return NULL;
}

static void add_to(struct tally *tally, const struct run *run)
{
    tally->runs++;
    tally->launches += run_stat(run, "launches");
    tally->replayed += run_stat(run, "replayed");
    tally->patched += run_stat(run, "patched");
    tally->evicted += run_stat(run, "graphs_evicted");
    tally->realigned += run_stat(run, "realigned");
}

static char *check_run(struct command command, enum mode mode, const struct run *plain,
                       struct tally *tally)
{
    struct run run = run_command(command);
    char *fault = property_compare(plain, &run);
    char *complaint = NULL;
    if (!fault)
        fault = check_conduct(mode, &run);
    if (fault)
        complaint = format("%s%s %s %s: %s\n%.6000s%s",
                           command.with_dump ? "CGSHIM_DUMP=dump " : "", command.environment,
                           command.program, command.arguments[0], fault, run.err, run.stats);
    add_to(tally, &run);
    free(fault);
    run_free(&run);
    return complaint;
}

char *property_check_seed(uint32_t seed, bool on_gpu, struct tally tallies[MODES])
{
    /* The thread is on and off by turns. */
    static const enum mode modes[] = {MODE_GRAPH,  MODE_GRAPH,   MODE_AUTO,
                                      MODE_DIRECT, MODE_OBSERVE, MODE_OFF};
    char number[16];
    snprintf(number, sizeof number, "%u", seed);
    struct command command = {.program = RANDOM_PROGRAM, .arguments = {number}, .on_gpu = on_gpu};
    struct run plain = run_command(command);
    struct dice dice = {~(uint64_t)seed};
    char *complaint = NULL;

    command.with_library = true;
    for (size_t i = 0; i < LENGTH(modes) && !complaint; i++) {
        char *environment = choose_environment(modes[i], (seed + i) % 2, &dice);
        command.environment = environment;
        command.with_dump = one_in(&dice, 4);
        complaint = check_run(command, modes[i], &plain, &tallies[modes[i]]);
        free(environment);
    }
    if (seed % 2 && !complaint) {
        command.environment = "CGSHIM_MODE=graph CGSHIM_WARMUP=1 CGSHIM_MAX_HOLD_US=1000000";
        complaint = check_run(command, MODE_STEADY, &plain, &tallies[MODE_STEADY]);
    }
    run_free(&plain);
    return complaint;
}
