/* The library's side of cgshim.h. */
#include "include/cgshim.h"
#include "shim/hooks/allocators/reporting.h"
#include "shim/submit/pause.h"

static void block_allocated(const void *base, size_t size, unsigned flags)
{
    reporting_allocated(POOL_PROGRAM, base, size, flags);
}

__attribute__((visibility("default"))) const struct cgshim_api cgshim_api_table = {
    .version = CGSHIM_API_VERSION,
    .block_allocated = block_allocated,
    .block_freed = reporting_freed,
    .pause = pause_begin,
    .resume = pause_end,
};
