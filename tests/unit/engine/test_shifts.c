#include <criterion/criterion.h>

#include "shim/realign/shifts.h"

enum {
    FIRST = 0x10000,
    NEXT = 0x11000,
    LARGE = 0x100000,
    PINNED = 0x900000,
    COPY = 0x7000000
};

static bool find_live(uint64_t address, struct allocation *found)
{
    static const struct allocation heap[] = {
        {.base = FIRST, .size = 0x1000, .kind = ALLOCATION_DEVICE},
        {.base = NEXT, .size = 0x1000, .kind = ALLOCATION_DEVICE},
        {.base = LARGE, .size = 0x100000, .kind = ALLOCATION_DEVICE},
        {.base = PINNED, .size = 0x1000, .kind = ALLOCATION_PINNED},
    };

    for (size_t i = 0; i < sizeof heap / sizeof *heap; i++) {
        *found = heap[i];
        if (address - found->base < found->size)
            return true;
    }
    return false;
}

/* Two pointers, and a struct of two words. */
static const struct kernel kernel = {
    "kernel", (const struct kernel_param[]){{0, 8}, {8, 8}, {16, 16}}, 3, 32};
static uint64_t words[4];
static const struct launch_args args = {&kernel, (unsigned char *)words, sizeof words};
static uint8_t history[3];

static struct shift_plan plan_for(uint64_t first, uint64_t second, uint64_t inner)
{
    static const struct shift_rules rules = {16, 0x10000, NULL, find_live};
    struct shift_plan plan;

    words[0] = first;
    words[1] = second;
    words[3] = inner;
    shifts_plan(&plan, &args, history, &rules);
    return plan;
}

static void warm_up(void)
{
    cr_assert_eq(plan_for(FIRST, NEXT, 0).count, 0);
}

Test(shifts, align_the_argument_and_leave_the_neighbour, .init = warm_up)
{
    struct shift_plan plan = plan_for(FIRST + 4, NEXT, 0);

    cr_assert_eq(plan.count, 1);
    shifts_apply(&plan.shifts[0], COPY + plan.shifts[0].offset, &args);
    cr_assert_eq(words[0], COPY + 16);
    cr_assert_eq(words[1], NEXT);
}

Test(shifts, move_aliases_and_end_pointers_together, .init = warm_up)
{
    struct shift_plan plan = plan_for(NEXT + 4, NEXT + 0x104, 0);

    cr_assert_eq(plan.count, 1);
    words[1] = NEXT + 0x1000;
    shifts_apply(&plan.shifts[0], COPY + plan.shifts[0].offset, &args);
    cr_assert_eq(words[1] - words[0], 0x1000 - 4);
}

Test(shifts, name_each_obstacle, .init = warm_up)
{
    const struct {
        uint64_t first, second, inner;
        enum obstacle obstacle;
    } cases[] = {
        {FIRST + 4, NEXT, FIRST + 64, OBSTACLE_INNER_POINTER},
        {FIRST + 4, FIRST + 64, 0, OBSTACLE_OTHER_ALIGNMENT},
        {LARGE + 4, NEXT, 0, OBSTACLE_TOO_LARGE},
        {PINNED + 4, NEXT, 0, OBSTACLE_NOT_PLAIN},
        {12345, NEXT, 0, OBSTACLE_NONE},
    };

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct shift_plan plan = plan_for(cases[i].first, cases[i].second, cases[i].inner);

        cr_assert_eq(plan.count, 0, "case %zu", i);
        cr_assert_eq(plan.obstacle, cases[i].obstacle, "case %zu", i);
    }
}

Test(shifts, leave_an_argument_that_was_never_aligned)
{
    cr_assert_eq(plan_for(FIRST + 4, NEXT, 0).count, 0);
    cr_assert_eq(plan_for(FIRST + 8, NEXT, 0).count, 0);
}
