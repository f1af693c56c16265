#include "shim/guard/guard.h"

#include "shim/guard/images.h"
#include "shim/guard/pageable.h"
#include "shim/guard/sharing.h"
#include "shim/report/log.h"
#include "shim/state/driver.h"
#include "util/names.h"

static enum reason reason_for(unsigned traits)
{
    if (traits & TRAIT_UNREADABLE)
        return REASON_UNREADABLE_CODE;
    if (traits & TRAIT_DEVICE_LAUNCH)
        return REASON_DEVICE_LAUNCH;
    if (traits & TRAIT_GRID_ID)
        return REASON_GRID_ID;
    if (traits & TRAIT_TENSOR_MAP)
        return REASON_TENSOR_MAP;
    return traits & TRAIT_MANAGED ? REASON_SHARED_MEMORY : REASON_NONE;
}

SLOW_PATH static enum reason read_code(const struct config *config)
{
    struct code_facts facts;
    char name[READABLE_NAME_SIZE];

    if (!images_find(config->library ? config->library : config->module, config->kernel->name,
                     &facts))
        return REASON_WARMUP;

    enum reason reason = reason_for(facts.traits);

    if (reason == REASON_UNREADABLE_CODE)
        log_info("%s stays out of graphs: its image %s", names_readable(config->kernel->name, name),
                 facts.why_unreadable);
    /* Threads that race here store the same answer. */
    ((struct config *)config)->keep_out = (uint8_t)reason;
    return reason;
}

void guard_read_ahead(CUfunction handle, struct code code)
{
    CUmodule module;

    if (!code.kernel)
        return;
    if (code.library_handle)
        images_read_ahead(kernels_library(code.library_handle), code.kernel->name);
    else if (driver.cuFuncGetModule(&module, handle) == CUDA_SUCCESS)
        images_read_ahead(module, code.kernel->name);
}

enum reason guard_check_launch(const struct config *config, const void *args, uint32_t args_size)
{
    enum reason reason = config->keep_out;

    if (UNLIKELY(config->is_trusted))
        return REASON_NONE;
    if (UNLIKELY(sharing_extends_to_all()))
        return REASON_PEER_MEMORY;
    if (UNLIKELY(reason == REASON_WARMUP))
        reason = read_code(config);
    if (UNLIKELY(reason != REASON_NONE))
        return reason;
    if (sharing_is_reached_from(args, args_size) ||
        pageable_is_reached_from(config->kernel, args, args_size))
        return REASON_SHARED_MEMORY;
    return REASON_NONE;
}

enum reason guard_check_transfer(uint64_t destination)
{
    return sharing_is_reached_from(&destination, sizeof destination) ? REASON_SHARED_MEMORY
                                                                     : REASON_NONE;
}
