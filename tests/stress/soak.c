/* Checks the property for any range of seeds, on the simulated driver or on a GPU. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/stress/property.h"

enum {
    EXIT_USAGE = 2
};

int main(int argc, char **argv)
{
    bool on_gpu = argc == 4 && strcmp(argv[3], "gpu") == 0;
    if (argc != 3 + on_gpu) {
        fputs("usage: soak FIRST_SEED SEEDS [gpu]\n", stderr);
        return EXIT_USAGE;
    }
    uint32_t first = (uint32_t)strtoul(argv[1], NULL, 10);
    uint32_t seeds = (uint32_t)strtoul(argv[2], NULL, 10);
    struct tally tallies[MODES] = {0};
    uint32_t failed = 0;

    setvbuf(stdout, NULL, _IOLBF, 0);
    for (uint32_t i = 0; i < seeds; i++) {
        char *complaint = property_check_seed(first + i, on_gpu, tallies);
        if (complaint)
            printf("FAIL %s\n", complaint);
        failed += complaint != NULL;
        free(complaint);
    }
    printf("%u of %u seeds failed\n", failed, seeds);
    for (enum mode mode = 0; mode < MODES; mode++) {
        const struct tally *sum = &tallies[mode];
        if (!sum->replayed)
            continue;
        printf(
            "%s: %ld runs, %ld launches, %ld replayed, %ld patched, %ld evicted, %ld realigned\n",
            mode_names[mode], sum->runs, sum->launches, sum->replayed, sum->patched, sum->evicted,
            sum->realigned);
    }
    return failed || !tallies[MODE_GRAPH].replayed ? EXIT_FAILURE : EXIT_SUCCESS;
}
