#include "shim/guard/guard.h"

#include "shim/guard/images.h"
#include "shim/guard/sharing.h"
#include "shim/report/log.h"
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

__attribute__((noinline)) static bool read_code(struct guard_memo *memo,
                                                const struct kernel *kernel)
{
    struct code_facts facts;
    char name[READABLE_NAME_SIZE];

    if (!images_find(memo->owner, kernel->name, &facts))
        return false;
    memo->is_read = true;
    memo->reason = reason_for(facts.traits);
    if (memo->reason == REASON_UNREADABLE_CODE)
        log_info("%s stays out of graphs: its image %s", names_readable(kernel->name, name),
                 facts.why_unreadable);
    return true;
}

enum reason guard_check_launch(struct guard_memo *memo, const struct kernel *kernel,
                               const void *args, uint32_t args_size)
{
    if (memo->is_trusted)
        return REASON_NONE;
    if (sharing_extends_to_all())
        return REASON_PEER_MEMORY;
    if (!memo->is_read && !read_code(memo, kernel))
        return REASON_WARMUP;
    if (memo->reason != REASON_NONE)
        return memo->reason;
    return sharing_is_reached_from(args, args_size) ? REASON_SHARED_MEMORY : REASON_NONE;
}

enum reason guard_check_transfer(uint64_t destination)
{
    return sharing_is_reached_from(&destination, sizeof destination) ? REASON_SHARED_MEMORY
                                                                     : REASON_NONE;
}
