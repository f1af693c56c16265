/* NVTX ranges, as a profiler sees them. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "shim/report/nvtx.h"
#include "tests/unit/report/scratch.h"

TestSuite(nvtx, .init = scratch_enter, .fini = scratch_leave);

static void mark_a_range(const char *knob)
{
    setenv("NVTX_INJECTION64_PATH", NVTX_TOOL, 1);
    load_knobs("NVTX", knob);
    nvtx_push("replay");
    nvtx_pop();
}

Test(nvtx, no_profiler_is_loaded_unless_the_knob_is_on)
{
    mark_a_range("off");
    cr_expect_str_empty(logged());
}

Test(nvtx, ranges_reach_the_profiler_or_a_warning_says_why_not)
{
    mark_a_range("on");
    if (NVTX_TOOL[0])
        cr_expect_str_eq(logged(), "loaded\npush replay in cgshim\npop in cgshim\n");
    else
        expect_part(logged(), "ignoring CGSHIM_NVTX");
}
