/* Seeded programs of many shapes: no finding while steady, and exactly one for a planted change. */
#include <criterion/criterion.h>

#include "tests/unit/tracker/generator.h"

enum {
    SEEDS = 100,
    MISREAD_WITH_BRANCHES = 5
};

/* The other readings are those of docs/mismatches.md. */
static bool is_fair_step(const struct truth *truth, uint32_t found)
{
    if (found == truth->step_length || found == truth->other_length)
        return true;
    if (truth->inner_length > 0)
        return found == truth->inner_length &&
               (truth->waits == WAITS_NEVER || truth->waits == WAITS_EACH_LAYER);
    return truth->other_length > truth->step_length &&
           found == truth->step_length + truth->other_length;
}

static const char *check_findings(const struct truth *truth)
{
    const struct mismatch *first = &program.mismatches[0];

    if (!truth->has_change)
        return program.mismatch_count > 0 ? "false finding" : NULL;
    if (program.mismatch_count == 0)
        return "missed";
    for (uint32_t i = 0; i < program.mismatch_count && i < MAX_SEEN; i++) {
        const struct mismatch *found = &program.mismatches[i];

        if (found->kernel != truth->kernel || found->cause != truth->cause ||
            word_order(found->place) != word_order(truth->place) ||
            found->old.address != truth->old_address ||
            (found->cause != CAUSE_MISALIGNED &&
             found->new.allocation.generation != first->new.allocation.generation))
            return "wrong finding";
        if (found->name != first->name)
            return "listed twice";
    }
    if (truth->cause == CAUSE_MISALIGNED && program.mismatch_count != truth->changed_launches)
        return "wrong count";
    return NULL;
}

/* However it is read, a steady program must give no finding. */
static void run_seeds(enum shape shape, int may_misread)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        program_start();
        struct truth truth = run_generated(shape, seed);
        const char *fault = check_findings(&truth);

        cr_assert(!fault || truth.has_change, "seed %lu: %s", seed, fault);
        if (!fault && !is_fair_step(&truth, program.step_length))
            fault = "wrong step";
        cr_assert(!fault || may_misread-- > 0, "seed %lu: %s, with a step of %u for %u", seed,
                  fault, program.step_length, truth.step_length);
        program_stop();
    }
}

Test(generated, flat)
{
    run_seeds(SHAPE_FLAT, 0);
}

Test(generated, layers)
{
    run_seeds(SHAPE_LAYERS, 0);
}

Test(generated, only_layers)
{
    run_seeds(SHAPE_ONLY_LAYERS, 0);
}

Test(generated, nested)
{
    run_seeds(SHAPE_NESTED, 0);
}

Test(generated, iterations)
{
    run_seeds(SHAPE_ITERATIONS, 0);
}

Test(generated, accumulation)
{
    run_seeds(SHAPE_ACCUMULATION, 0);
}

Test(generated, periodic_branch)
{
    run_seeds(SHAPE_PERIODIC_BRANCH, MISREAD_WITH_BRANCHES);
}

Test(generated, random_branch)
{
    run_seeds(SHAPE_RANDOM_BRANCH, MISREAD_WITH_BRANCHES);
}

Test(generated, phases)
{
    run_seeds(SHAPE_PHASES, MISREAD_WITH_BRANCHES);
}
