/* Findings are listed once, counted after that, and rationed. */
#include <criterion/criterion.h>

#include "shim/diagnose/finding_table.h"

static struct finding_table finding_table;
static struct quota quota = {.per_burst = 2, .in_all = 3};

static void stop(void)
{
    finding_table_clear(&finding_table);
}

TestSuite(finding_table, .fini = stop);

static enum verdict note(uint64_t key, uint64_t event, uint64_t burst)
{
    return finding_table_note(&finding_table, &(struct finding){key, event, burst, &quota});
}

Test(finding_table, a_finding_is_listed_once_and_then_counted)
{
    cr_assert_eq(note(1, 0, 0), VERDICT_LISTED);
    cr_assert_eq(note(1, 0, 1), VERDICT_KNOWN);
    cr_assert(finding_table.listed == 1 && finding_table.counts[0] == 2);
}

Test(finding_table, one_event_counts_once)
{
    note(1, 5, 0);
    note(1, 5, 1);
    note(1, 6, 2);
    cr_assert_eq(finding_table.counts[0], 2);
}

Test(finding_table, what_exceeds_the_quota_is_omitted_once)
{
    note(1, 0, 0);
    note(2, 0, 0);
    cr_assert_eq(note(3, 0, 0), VERDICT_OMITTED);
    cr_assert_eq(note(3, 0, 1), VERDICT_KNOWN);
    cr_assert_eq(note(4, 0, 1), VERDICT_LISTED);
    cr_assert_eq(note(5, 0, 2), VERDICT_OMITTED);
    cr_assert(finding_table.listed == 3 && finding_table.omitted == 2);
}

Test(finding_table, it_stops_growing)
{
    for (uint64_t key = 0; key < 2UL * FINDING_TABLE_MAX_KNOWN; key++)
        note(key, 0, 0);
    cr_assert_eq(finding_table.omitted, FINDING_TABLE_MAX_KNOWN);
}
