/* What tracking costs: allocation look-ups and frees as the table grows, and each launch when
 * someone listens. With no listener a launch is not tracked at all. It needs no GPU. */
#include <stdio.h>
#include <stdlib.h>

#include "tracker/steps/tracker.h"
#include "util/clock.h"
#include "util/hash.h"

enum {
    ROUNDS = 5,
    OPERATIONS = 200000,
    STRIDE = 4096,
    MAX_WORDS = 512
};

static const uint64_t FIRST_ADDRESS = 0x7f0000000000;

struct workload {
    const char *name;
    uint32_t step_launches;
    uint32_t words; /* in each launch's arguments; every other one is a pointer */
};

static struct allocations table;
static uint32_t live_count;
static const struct workload *workload;

static void fail_unless(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "tracker_bench: %s\n", what);
        exit(EXIT_FAILURE);
    }
}

static uint64_t random_base(uint64_t draw)
{
    return FIRST_ADDRESS + hash_mix(hash_mix(1, draw), 0) % live_count * STRIDE;
}

static void allocate(uint64_t base)
{
    fail_unless(allocations_add(&table, &(struct allocation){.base = base, .size = STRIDE}),
                "out of memory");
}

static void fill_table(uint32_t count)
{
    allocations_clear(&table);
    for (live_count = 0; live_count < count; live_count++)
        allocate(FIRST_ADDRESS + (uint64_t)live_count * STRIDE);
}

static void look_up(void)
{
    for (uint64_t i = 0; i < OPERATIONS; i++)
        fail_unless(allocations_find_live(&table, random_base(i) + i % STRIDE), "a look-up failed");
}

static void free_and_allocate(void)
{
    for (uint64_t i = 0; i < OPERATIONS; i++) {
        allocations_free(&table, random_base(i), 1, UINT64_MAX, &(struct moment){0});
        allocate(random_base(i));
    }
}

static void check_step(const struct step *step)
{
    fail_unless(step->loop->period == workload->step_launches, "the wrong step was found");
}

static void reject_mismatch(const struct mismatch *mismatch)
{
    fail_unless(!mismatch, "a steady program gave a finding");
}

static void track_launches(void)
{
    static struct kernel kernels[32];
    struct kernel_param param = {0, 8 * workload->words};
    struct tracker *tracker =
        tracker_create((struct pointer_rules){.alignment = 16, .warmup = 3},
                       (struct tracker_listener){check_step, reject_mismatch});
    uint64_t args[MAX_WORDS] = {0};

    fail_unless(tracker, "out of memory");
    for (uint64_t i = 0; i < OPERATIONS; i++) {
        uint64_t site = i % workload->step_launches;
        struct kernel *kernel = &kernels[site == 0 ? 0 : 1 + site % 31];

        *kernel = (struct kernel){"kernel", &param, 1, param.size};
        for (uint32_t word = 0; word < workload->words; word += 2)
            args[word] = FIRST_ADDRESS + (site * MAX_WORDS + word) * 256 % (1000UL * STRIDE);
        tracker_launch(tracker, &table,
                       &(struct tracked_launch){kernel, args, param.size, NULL, 0});
    }
    fail_unless(tracker_latest_step(tracker), "no step was found");
    tracker_destroy(tracker);
}

/* The best round is the one that the rest of the machine disturbed least. */
static double ns_per_operation(void (*run)(void))
{
    uint64_t best = UINT64_MAX;

    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start = clock_ns();

        run();
        uint64_t elapsed = clock_ns() - start;

        best = elapsed < best ? elapsed : best;
    }
    return (double)best / OPERATIONS;
}

int main(void)
{
    static const struct workload workloads[] = {
        {"2 launches, 3 pointers each", 2, 6},
        {"1,360 launches, 6 pointers each", 1360, 12},
        {"30 launches, 256 pointers each", 30, MAX_WORDS},
    };

    printf("%16s %11s %12s %21s\n", "live allocations", "tree height", "look-up, ns",
           "free and allocate, ns");
    for (uint32_t count = 1000; count <= 100000; count *= 10) {
        fill_table(count);
        double look_up_ns = ns_per_operation(look_up);
        double free_ns = ns_per_operation(free_and_allocate);

        printf("%16u %11d %12.0f %21.0f\n", count, table.live_ranges->height, look_up_ns, free_ns);
    }
    printf("\n%-32s %s\n", "step", "tracking, ns per launch");
    fill_table(1000);
    for (workload = workloads; workload < workloads + sizeof workloads / sizeof *workloads;
         workload++)
        printf("%-32s %23.0f\n", workload->name, ns_per_operation(track_launches));
    allocations_clear(&table);
    return EXIT_SUCCESS;
}
