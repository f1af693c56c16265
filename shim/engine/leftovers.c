#include "shim/engine/leftovers.h"

#include <stdlib.h>

#include "shim/engine/baton.h"
#include "shim/engine/driver.h"
#include "tracker/table.h"

struct leftover {
    CUcontext context;
    CUevent end;
    struct leftover *next;
};

static struct leftover *leftovers;

static void drop(struct leftover *leftover)
{
    LL_DELETE(leftovers, leftover);
    free(leftover);
}

bool leftovers_are_done(void)
{
    struct leftover *leftover;
    struct leftover *next;

    LL_FOREACH_SAFE (leftovers, leftover, next) {
        if (baton_bind(leftover->context) == CUDA_SUCCESS &&
            driver.cuEventQuery(leftover->end) == CUDA_SUCCESS) {
            driver.cuEventDestroy(leftover->end);
            drop(leftover);
        }
    }
    return !leftovers;
}

bool leftovers_note(CUstream stream)
{
    if (driver.cuStreamQuery(stream) == CUDA_SUCCESS)
        return true;
    leftovers_are_done();

    struct leftover *leftover = malloc(sizeof *leftover);

    if (!leftover || driver.cuStreamGetCtx(stream, &leftover->context) != CUDA_SUCCESS ||
        baton_bind(leftover->context) != CUDA_SUCCESS ||
        driver.cuEventCreate(&leftover->end, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS) {
        free(leftover);
        return false;
    }
    LL_PREPEND(leftovers, leftover);
    return driver.cuEventRecord(leftover->end, stream) == CUDA_SUCCESS;
}

void leftovers_forget(CUcontext context)
{
    struct leftover *leftover;
    struct leftover *next;

    LL_FOREACH_SAFE (leftovers, leftover, next)
        if (leftover->context == context)
            drop(leftover);
}
