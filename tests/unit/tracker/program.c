/* A make-believe program that runs under a tracker. */
#include "tests/unit/tracker/program.h"

#include <criterion/criterion.h>

#include "util/hash.h"

struct program program;

static void note_step(const struct step *step)
{
    program.step_length = step->loop->period;
    program.steps_found++;
}

static void note_mismatch(const struct mismatch *mismatch)
{
    program.mismatches[program.mismatch_count++ % MAX_SEEN] = *mismatch;
}

void program_start(void)
{
    static const struct kernel_param pointers[WORD_COUNT] = {{0, 8}, {8, 8}, {16, 8}, {24, 8}};
    static const struct kernel_param one_struct[] = {{0, 8 * WORD_COUNT}};

    memset(&program, 0, sizeof program);
    for (int i = 0; i < KERNEL_COUNT; i++) {
        program.kernels[i] = i < FIRST_STRUCT_KERNEL
                                 ? (struct kernel){"plain", pointers, WORD_COUNT, 8 * WORD_COUNT}
                                 : (struct kernel){"packed", one_struct, 1, 8 * WORD_COUNT};
    }
    program.next_address = 0x7f0000000000;
    program.tracker = tracker_create((struct pointer_rules){.alignment = 16, .warmup = 3},
                                     (struct tracker_listener){note_step, note_mismatch});
    cr_assert_not_null(program.tracker);
}

void program_stop(void)
{
    tracker_destroy(program.tracker);
    allocations_clear(&program.allocations);
}

static struct moment now(void)
{
    return (struct moment){.time_ns = 1, .launch = program.tracker->history.count};
}

void allocate_at(uint64_t base, uint64_t size)
{
    cr_assert(
        allocations_add(&program.allocations,
                        &(struct allocation){.base = base, .size = size, .allocated = now()}));
}

uint64_t allocate(uint64_t size)
{
    uint64_t base = program.next_address;

    program.next_address += size;
    allocate_at(base, size);
    return base;
}

void release(uint64_t base)
{
    struct moment when = now();

    allocations_free(&program.allocations, base, 1, UINT64_MAX, &when);
}

void launch_words(int kernel, const uint64_t words[WORD_COUNT])
{
    tracker_launch(program.tracker, &program.allocations,
                   &(struct tracked_launch){&program.kernels[kernel], words, 8 * WORD_COUNT,
                                            &program.copied_base, program.copied_base != 0});
}

void wait_for_gpu(void)
{
    tracker_wait(program.tracker, &program.allocations);
}

void finish(void)
{
    tracker_finish(program.tracker, &program.allocations);
}

uint32_t random_below(uint32_t bound)
{
    return (uint32_t)(hash_mix(hash_mix(hash_mix(7, program.seed), ++program.draws), 0) % bound);
}
