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

/* Returns the link to the next one. */
static struct leftover **drop_if(bool is_over, struct leftover **link)
{
    struct leftover *leftover = *link;

    if (!is_over)
        return &leftover->next;
    *link = leftover->next;
    free(leftover);
    return link;
}

static bool reap(const struct leftover *leftover)
{
    if (baton_bind(leftover->context) != CUDA_SUCCESS ||
        driver.cuEventQuery(leftover->end) != CUDA_SUCCESS)
        return false;
    driver.cuEventDestroy(leftover->end);
    return true;
}

bool leftovers_are_done(void)
{
    for (struct leftover **link = &leftovers; *link;)
        link = drop_if(reap(*link), link);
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
    for (struct leftover **link = &leftovers; *link;)
        link = drop_if((*link)->context == context, link);
}
