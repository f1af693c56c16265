#include "shim/state/driver.h"

#include "util/inlining.h"

#define QUOTE(text) #text

READ_MOSTLY struct driver driver;
READ_MOSTLY atomic_bool driver_is_abandoned;

bool driver_resolve(struct driver *found, void *(*look_up)(const char *symbol))
{
    bool complete = true;

#define RESOLVE(function) found->function = (__typeof__(function) *)look_up(QUOTE(function));
#define REQUIRE(function) complete &= found->function != NULL;
    DRIVER_FUNCTIONS(RESOLVE)
    DRIVER_OPTIONAL_FUNCTIONS(RESOLVE)
    DRIVER_FUNCTIONS(REQUIRE)
    return complete;
}

const char *driver_error_name(CUresult error)
{
    const char *name = NULL;

    return driver.cuGetErrorName(error, &name) == CUDA_SUCCESS ? name : "an unknown error";
}
