/* Stands in for shim/hooks/libraries/skip.c in a build that drops the calls of cuBLAS and cuDNN, to
 * measure the most that skipping them can give. Its results are garbage. It is never installed. */
#include "shim/hooks/libraries/skip.h"

static atomic_bool is_dropping;

__attribute__((visibility("default"))) void cgshim_bench_drop_launches(void);

void cgshim_bench_drop_launches(void)
{
    is_dropping = true;
}

/* The program needs a query's answer, so the limit still pays for those. */
int skip_or_call(struct library_call *call, const uint64_t *args)
{
    return is_dropping && call->class == CALL_CALL ? 0 : library_call_real(call, args);
}
