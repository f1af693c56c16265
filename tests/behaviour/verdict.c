/* What a run with the library must have in common with one without, and what its stats must say. */
#include "tests/behaviour/verdict.h"

#include <stdlib.h>
#include <string.h>

const struct variant variants[] = {
    {"CGSHIM_MODE=graph CGSHIM_THREAD=on", REPLAY_EXPECTED},
    {"CGSHIM_MODE=auto CGSHIM_THREAD=auto", REPLAY_IF_IT_PAYS},
    {"CGSHIM_MODE=graph CGSHIM_THREAD=nap", REPLAY_EXPECTED},
    {"CGSHIM_MODE=graph CGSHIM_WARMUP=1 CGSHIM_MIN_NODES=1 CGSHIM_MAX_NODES=5 "
     "CGSHIM_MAX_HOLD_US=20",
     REPLAY_ALLOWED},
    {"CGSHIM_MODE=graph CGSHIM_THREAD=off", REPLAY_EXPECTED},
    {"CGSHIM_MODE=auto CGSHIM_THREAD=off", REPLAY_IF_IT_PAYS},
    {"CGSHIM_MODE=direct CGSHIM_THREAD=on", REPLAY_NEVER},
    {"CGSHIM_MODE=observe", REPLAY_NEVER},
};
const size_t variant_count = sizeof variants / sizeof *variants;

static struct run run_scenario(const struct scenario *scenario, const struct variant *variant,
                               struct trial trial)
{
    char *environment = format("%s %s", variant ? variant->environment : "",
                               scenario->environment ? scenario->environment : "");
    struct run run = run_command((struct command){
        .program = scenario->program ? scenario->program : SCENARIO_PROGRAM,
        .arguments = {scenario->name},
        .environment = environment,
        .with_library = variant,
        .on_gpu = trial.on_gpu,
        .timeout_s = trial.timeout_s,
    });
    free(environment);
    return run;
}

static long percent_replayed(const struct run *run)
{
    long launches = run_stat(run, "launches");
    return launches ? 100 * run_stat(run, "replayed") / launches : 0;
}

static char *check_program(const struct scenario *scenario, const struct run *run)
{
    if (run->status == RUN_TIMED_OUT)
        return format("it timed out");
    if (run->status != scenario->status)
        return format("its exit status was %d", run->status);
    if (!*run->out || (scenario->prints && !strstr(run->out, scenario->prints)))
        return format("it printed:\n%.400s", run->out);
    return NULL;
}

static char *check_output(const char *expected, const char *actual)
{
    while (*expected || *actual) {
        int length = (int)strcspn(expected, "\n");
        if (strncmp(expected, actual, length + 1) != 0)
            return format("it printed \"%.*s\" in place of \"%.*s\"", (int)strcspn(actual, "\n"),
                          actual, length, expected);
        length += expected[length] == '\n';
        expected += length;
        actual += length;
    }
    return NULL;
}

static char *check_counts(const struct run *plain, const struct run *run)
{
    long launches = run_stat(run, "launches");
    long made = run_calls(plain, "cuLaunchKernel") + run_calls(plain, "cuLaunchKernelEx") +
                run_calls(plain, "cuLaunchCooperativeKernel");
    if (!launches)
        return format("the stats count no launch");
    if (launches != run_stat(run, "replayed") + run_stat_sum(run, "direct"))
        return format("replayed and direct launches do not add up");
    if (*plain->calls && launches != made)
        return format("the program made %ld launches", made);
    return NULL;
}

/* One that the program never makes is compared with its launches. */
static char *check_rare_call(const char *name, const struct run *plain, const struct run *run)
{
    long usual = run_calls(plain, name) ? run_calls(plain, name) : run_stat(run, "launches") / 8;
    return 4 * run_calls(run, name) > usual
               ? format("%s was called %ld times", name, run_calls(run, name))
               : NULL;
}

static bool has_count(const struct run *run, const char *object, const char *key)
{
    char *path = format("%s.%s", object, key);
    long count = run_stat(run, path);
    free(path);
    return count > 0;
}

static bool names_kept_out(const struct run *run, const struct scenario *scenario)
{
    char *row =
        format("{\"kernel\": \"%s\", \"reason\": \"%s\",", scenario->kept_out, scenario->reason);
    bool is_there = strstr(run->stats, row) != NULL;
    free(row);
    return is_there;
}

static char *check_expectations(const struct scenario *scenario, const struct run *run)
{
    if (scenario->reason && !has_count(run, "direct", scenario->reason))
        return format("no launch went direct for the reason \"%s\"", scenario->reason);
    if (scenario->held_call && has_count(run, "flushes", scenario->held_call))
        return format("%s caused a flush", scenario->held_call);
    if (scenario->kept_out && !names_kept_out(run, scenario))
        return format("the stats do not name %s as kept out", scenario->kept_out);
    if (scenario->counter && !run_stat(run, scenario->counter))
        return format("\"%s\" is 0", scenario->counter);
    if (scenario->most_replayed && percent_replayed(run) > scenario->most_replayed)
        return format("over %d%% was replayed", scenario->most_replayed);
    if (scenario->most_patched &&
        100 * run_stat(run, "patched") > scenario->most_patched * run_stat(run, "replayed"))
        return format("over %d%% of the nodes were patched", scenario->most_patched);
    if (run_stat(run, "replayed") < scenario->least_per_graph * run_stat(run, "graph_launches"))
        return format("a graph ran fewer than %d launches on average", scenario->least_per_graph);
    if (scenario->logs && !strstr(run->err, scenario->logs))
        return format("the log does not mention \"%s\"", scenario->logs);
    if (scenario->passes_through && !run_passed_through(run))
        return format("the stats give no reason for passing through");
    return NULL;
}

/* A sanitizer can slow a program until `auto` rightly finds its launches too far apart to hold. */
static long percent_slowed(const struct run *run)
{
    long sparse = IS_SANITISED ? run_stat(run, "direct.sparse") : 0;
    return sparse > 0 ? 100 * sparse / run_stat(run, "launches") : 0;
}

static char *check_replay(const struct scenario *scenario, enum replay replay,
                          const struct run *run)
{
    if ((replay == REPLAY_NEVER || scenario->passes_through) && run_stat(run, "replayed"))
        return format("launches were replayed");
    if (scenario->only_in_auto)
        replay = replay == REPLAY_IF_IT_PAYS ? REPLAY_EXPECTED : REPLAY_ALLOWED;

    /* `auto` goes by timings, but begins with graphs. */
    int least = replay == REPLAY_EXPECTED || replay == REPLAY_IF_IT_PAYS ? scenario->replayed : 0;
    if (replay == REPLAY_IF_IT_PAYS && !scenario->replays_in_auto)
        least = scenario->may_forward_in_auto ? 0 : least / 5;
    if (percent_replayed(run) + percent_slowed(run) < least)
        return format("%ld%% was replayed, not %d%%", percent_replayed(run), least);
    return replay == REPLAY_EXPECTED ? check_expectations(scenario, run) : NULL;
}

static char *check_variant(const struct scenario *scenario, const struct variant *variant,
                           const struct run *plain, const struct run *run)
{
    char *fault = run->status == scenario->status ? check_output(plain->out, run->out)
                                                  : check_program(scenario, run);
    if (!fault && !scenario->logs && !scenario->may_log && strcmp(plain->err, run->err) != 0)
        fault = format("the library was not silent");
    if (fault || scenario->has_no_stats)
        return fault;
    fault = check_counts(plain, run);
    if (!fault && scenario->rare_call && variant->replay == REPLAY_EXPECTED)
        fault = check_rare_call(scenario->rare_call, plain, run);
    return fault ? fault : check_replay(scenario, variant->replay, run);
}

/* Takes over `fault`. */
static char *complain(const char *setting, char *fault, const struct run *run)
{
    if (!fault)
        return NULL;
    char *complaint = format("%s: %s\n%.3000s%s", setting, fault, run->err, run->stats);
    free(fault);
    return complaint;
}

/* Shows that the scenario would notice if the guard were gone. */
static char *check_unguarded(const struct scenario *scenario, const struct run *plain,
                             struct trial trial)
{
    static const struct variant trusting = {"CGSHIM_MODE=graph CGSHIM_TRUST=*", REPLAY_ALLOWED};
    struct run run = run_scenario(scenario, &trusting, trial);
    bool differs = run.status == plain->status && strcmp(plain->out, run.out) != 0;
    char *complaint =
        complain(trusting.environment, differs ? NULL : format("nothing went wrong"), &run);
    run_free(&run);
    return complaint;
}

struct verdict judge(const struct scenario *scenario, struct trial trial)
{
    struct run plain = run_scenario(scenario, NULL, trial);
    struct verdict verdict = {
        .complaint = complain("without the library", check_program(scenario, &plain), &plain)};
    for (size_t i = 0; !verdict.complaint && i < trial.variant_count; i++) {
        const struct variant *variant = &variants[i == 0 ? 0 : i + trial.skipped_variants];
        struct run run = run_scenario(scenario, variant, trial);
        verdict.complaint =
            complain(variant->environment, check_variant(scenario, variant, &plain, &run), &run);
        if (i == 0)
            verdict.replayed = percent_replayed(&run);
        run_free(&run);
    }
    if (!verdict.complaint && scenario->is_wrong_if_trusted && !trial.on_gpu)
        verdict.complaint = check_unguarded(scenario, &plain, trial);
    run_free(&plain);
    return verdict;
}
