/* Findings are listed once, counted after that, and rationed. */
#include <criterion/criterion.h>

#include "tracker/ledger.h"

static struct ledger ledger;
static struct quota quota = {.per_burst = 2, .in_all = 3};

static void stop(void)
{
    ledger_clear(&ledger);
}

TestSuite(ledger, .fini = stop);

static enum verdict note(uint64_t key, uint64_t event, uint64_t burst)
{
    return ledger_note(&ledger, &(struct finding){key, event, burst, &quota});
}

Test(ledger, a_finding_is_listed_once_and_then_counted)
{
    cr_assert_eq(note(1, 0, 0), VERDICT_LISTED);
    cr_assert_eq(note(1, 0, 1), VERDICT_KNOWN);
    cr_assert(ledger.listed == 1 && ledger.counts[0] == 2);
}

Test(ledger, one_event_counts_once)
{
    note(1, 5, 0);
    note(1, 5, 1);
    note(1, 6, 2);
    cr_assert_eq(ledger.counts[0], 2);
}

Test(ledger, what_exceeds_the_quota_is_omitted_once)
{
    note(1, 0, 0);
    note(2, 0, 0);
    cr_assert_eq(note(3, 0, 0), VERDICT_OMITTED);
    cr_assert_eq(note(3, 0, 1), VERDICT_KNOWN);
    cr_assert_eq(note(4, 0, 1), VERDICT_LISTED);
    cr_assert_eq(note(5, 0, 2), VERDICT_OMITTED);
    cr_assert(ledger.listed == 3 && ledger.omitted == 2);
}

Test(ledger, it_stops_growing)
{
    for (uint64_t key = 0; key < 2UL * LEDGER_MAX_KNOWN; key++)
        note(key, 0, 0);
    cr_assert_eq(ledger.omitted, LEDGER_MAX_KNOWN);
}
