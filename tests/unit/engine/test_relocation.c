#include <criterion/criterion.h>

#include "shim/hooks/libraries/relocation.h"

static struct relocation relocation;

#define TWO(first, second) (&(struct operands){2, {first, second}})

static void record(const struct operands *operands)
{
    cr_assert(relocation_find_sites(&relocation, operands, operands->addresses, operands->count));
}

Test(relocation, rewrites_only_whole_words_that_equal_an_operand)
{
    uint64_t words[] = {0x1000, 7, 0x2000, 0x1008, 0x1000, UINT64_C(0x1000) << 32};

    cr_assert(relocation_find_sites(&relocation, TWO(0x1000, 0x2000), words, 6));
    relocation_apply(&relocation, TWO(0x2000, 0x1008), words);
    relocation_apply(&relocation, TWO(0x5000, 0x7000), words);

    uint64_t expected[] = {0x5000, 7, 0x7000, 0x1008, 0x5000, UINT64_C(0x1000) << 32};

    cr_assert_arr_eq(words, expected, sizeof words);
}

Test(relocation, refuses_more_sites_than_it_can_hold)
{
    uint64_t words[MAX_SITES + 1];

    for (size_t i = 0; i <= MAX_SITES; i++)
        words[i] = 0x1000;
    cr_assert(relocation_find_sites(&relocation, TWO(0x1000, 0x2000), words, MAX_SITES));
    cr_assert_not(relocation_find_sites(&relocation, TWO(0x1000, 0x2000), words, MAX_SITES + 1));
}

Test(relocation, covers_mixes_of_the_changes_that_have_matched_and_no_others)
{
    record(TWO(0x1100, 0xFF100));
    cr_assert(relocation_covers(&relocation, TWO(0x1100, 0xFF100)));
    cr_assert_not(relocation_covers(&relocation, TWO(0x3100, 0xFF100)));
    relocation_note_match(&relocation, TWO(0x3100, 0xFF100));
    relocation_note_match(&relocation, TWO(0x5100, 0xFF100));
    cr_assert(relocation_covers(&relocation, TWO(0x7100, 0xFF100)));
    cr_assert_not(relocation_covers(&relocation, TWO(0x9100, 0xFF100)));
    cr_assert_not(relocation_covers(&relocation, TWO(0x1100, 0xFD100)));
}

Test(relocation, does_not_cover_operands_that_have_only_moved_together)
{
    record(TWO(0x1100, 0x1300));
    relocation_note_match(&relocation, TWO(0x3100, 0x3300));
    cr_assert(relocation_covers(&relocation, TWO(0x3100, 0x3300)));
    cr_assert_not(relocation_covers(&relocation, TWO(0x1100, 0x3300)));
}

Test(relocation, does_not_cover_a_new_alignment_made_of_bits_that_have_changed)
{
    record(&(struct operands){1, {0x1300}});
    relocation_note_match(&relocation, &(struct operands){1, {0x1100}});
    relocation_note_match(&relocation, &(struct operands){1, {0x1200}});
    cr_assert_not(relocation_covers(&relocation, &(struct operands){1, {0x1000}}));
}

Test(relocation, covers_the_alignments_between_those_that_have_matched)
{
    record(&(struct operands){1, {0x10C00}});
    relocation_note_match(&relocation, &(struct operands){1, {0x1F200}});
    relocation_note_match(&relocation, &(struct operands){1, {0x12000}});
    cr_assert(relocation_covers(&relocation, &(struct operands){1, {0x10800}}));
    cr_assert(relocation_covers(&relocation, &(struct operands){1, {0x11000}}));
    cr_assert_not(relocation_covers(&relocation, &(struct operands){1, {0x14000}}));
}

Test(relocation, forgets_its_matches_with_a_new_recording)
{
    record(TWO(0x1100, 0xFF100));
    relocation_note_match(&relocation, TWO(0x3100, 0xFF100));
    record(TWO(0x1100, 0xFF100));
    cr_assert_not(relocation_covers(&relocation, TWO(0x3100, 0xFF100)));
}

Test(relocation, follows_the_last_of_the_most_operands)
{
    struct operands operands = {.count = MAX_OPERANDS};

    for (size_t i = 0; i < MAX_OPERANDS; i++)
        operands.addresses[i] = (i + 1) << 12;
    record(&operands);
    operands.addresses[MAX_OPERANDS - 1] += 1 << 20;
    cr_assert_not(relocation_covers(&relocation, &operands));
    relocation_note_match(&relocation, &operands);
    cr_assert(relocation_covers(&relocation, &operands));
}
