#include <criterion/criterion.h>

#include "util/wakeup.h"

static struct wakeup wakeup;

Test(wakeup, a_signal_between_the_look_and_the_sleep_is_not_lost, .timeout = 20)
{
    uint32_t ticket = wakeup_ticket(&wakeup);

    wakeup_signal(&wakeup);
    wakeup_wait(&wakeup, ticket, WAKEUP_NO_LIMIT);
    cr_assert_neq(wakeup_ticket(&wakeup), ticket);
}

Test(wakeup, a_signal_before_the_look_does_not_cut_the_sleep_short)
{
    uint64_t began = clock_ns();

    wakeup_signal(&wakeup);
    wakeup_wait(&wakeup, wakeup_ticket(&wakeup), NS_PER_MS);
    cr_assert_geq(clock_ns() - began, NS_PER_MS);
}
