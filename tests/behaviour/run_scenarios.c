/* Runs the scenarios and corners on a real GPU, several at a time. It needs no Criterion, and no
 * files but itself, the library, the two programs and kernels.fatbin, at their places in the build.
 */
#include <fnmatch.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tests/behaviour/verdict.h"

enum {
    MOST_JOBS = 64,
    EXIT_USAGE = 2,
    EXIT_NO_GPU = 3
};

static const char usage[] =
    "usage: run_scenarios [-s] [-j JOBS] [-v VARIANTS] [-t SECONDS] [GLOB...]\n"
    "  -s  use the simulated driver\n"
    "  -j  how many scenarios run at once (12)\n"
    "  -v  under how many settings each runs with the library (2: graph, auto)\n"
    "  -t  the time-out of one process (25)\n";

static const struct scenario scenarios[] = {
#define SCENARIO(suite, test, ...) {.name = #suite "/" #test, __VA_ARGS__},
#include "tests/programs/scenarios.def"
#define CORNER(test, ...) {.name = #test, .program = CORNERS_PROGRAM, __VA_ARGS__},
#include "tests/stress/corners.def"
};
enum {
    SCENARIO_COUNT = sizeof scenarios / sizeof *scenarios
};

static struct trial trial = {.variant_count = 2, .on_gpu = true, .timeout_s = 25};
static char **globs;
static atomic_int passed, failed;

static bool is_chosen(const struct scenario *scenario)
{
    bool matches = !*globs;
    for (char **glob = globs; *glob; glob++)
        matches |= fnmatch(*glob, scenario->name, 0) == 0;
    return matches && !(trial.on_gpu && scenario->needs_simulator);
}

static void *judge_some(void *unused)
{
    static atomic_size_t next;
    for (size_t i; (i = next++) < SCENARIO_COUNT;) {
        if (!is_chosen(&scenarios[i]))
            continue;
        struct verdict verdict = judge(&scenarios[i], trial);
        if (verdict.complaint)
            printf("FAIL %s, %s\n", scenarios[i].name, verdict.complaint);
        else
            printf("ok   %s, %ld%% replayed in graph mode\n", scenarios[i].name, verdict.replayed);
        ++*(verdict.complaint ? &failed : &passed);
        free(verdict.complaint);
    }
    return unused;
}

static void check_device(void)
{
    struct run run = run_command((struct command){
        .program = SCENARIO_PROGRAM, .arguments = {"device"}, .on_gpu = trial.on_gpu});
    if (run.status != 0 || (trial.on_gpu && strstr(run.out, "simulated"))) {
        fprintf(stderr, "run_scenarios: no real GPU, so nothing was run\n%s", run.err);
        exit(EXIT_NO_GPU);
    }
    printf("device: %s", run.out);
    run_free(&run);
}

static int number_up_to(long most)
{
    long number = strtol(optarg, NULL, 10);
    if (number < 1) {
        fputs(usage, stderr);
        exit(EXIT_USAGE);
    }
    return (int)(number < most ? number : most);
}

int main(int argc, char **argv)
{
    int jobs = 12;
    for (int option; (option = getopt(argc, argv, "sj:v:t:")) != -1;) {
        if (option == 's') {
            trial.on_gpu = false;
        } else if (option == 'j') {
            jobs = number_up_to(MOST_JOBS);
        } else if (option == 'v') {
            trial.variant_count = number_up_to((long)variant_count);
        } else if (option == 't') {
            trial.timeout_s = number_up_to(3600);
        } else {
            fputs(usage, stderr);
            return EXIT_USAGE;
        }
    }
    globs = argv + optind;
    setvbuf(stdout, NULL, _IOLBF, 0);
    check_device();

    time_t began = time(NULL);
    pthread_t threads[MOST_JOBS];
    for (int i = 0; i < jobs; i++)
        pthread_create(&threads[i], NULL, judge_some, NULL);
    for (int i = 0; i < jobs; i++)
        pthread_join(threads[i], NULL);
    printf("%d passed, %d failed, %d not run, in %ld s\n", passed, failed,
           SCENARIO_COUNT - passed - failed, (long)(time(NULL) - began));
    return passed && !failed ? EXIT_SUCCESS : EXIT_FAILURE;
}
