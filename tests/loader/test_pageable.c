/* On a GPU that uses the host's page tables, pageable memory counts as shared. */
#include <criterion/criterion.h>
#include <string.h>

#include "tests/loader/comparison.h"

#define GRACE "SIM_HOST_PAGE_TABLES=1"

static long kept_out(const char *environment)
{
    const struct run *run =
        compare((struct comparison){"pageable", "argument", .environment = environment});

    cr_expect_gt(run_stat(run, "replayed"), LOOP_LAUNCHES * 3 / 2, "%s", run->stats);
    return run_stat(run, "direct.shared_memory");
}

Test(pageable, a_kernel_that_is_given_it_stays_out_of_graphs)
{
    cr_expect_eq(kept_out(GRACE), STEPS);
}

Test(pageable, a_trusted_one_goes_in)
{
    cr_expect_eq(kept_out(GRACE " CGSHIM_TRUST=stir"), 0);
}

Test(pageable, an_upload_reads_it_in_stream_order)
{
    const struct run *run =
        compare((struct comparison){"pageable", "upload", .environment = GRACE});

    cr_expect(strstr(run->out, "uploaded 7"), "%s", run->out);
    cr_expect(loop_was_replayed(run));
}
