#include "shim/hooks/allocators/reporting.h"

#include "include/cgshim.h"
#include "shim/interpose/role.h"
#include "shim/report/knobs.h"
#include "shim/state/registry.h"

/* Acquiring the role makes the knobs visible. */
bool reporting_is_wanted(void)
{
    return atomic_load_explicit(&process_current_role, memory_order_acquire) == ROLE_ACTIVE &&
           (knobs.audit != AUDIT_OFF || knobs.dump || knobs.realign == REALIGN_COPY ||
            knobs.mode == MODE_OBSERVE);
}

void reporting_allocated(enum pool_name pool, const void *base, size_t size, unsigned flags)
{
    if (base && size && reporting_is_wanted())
        registry_note_block((uintptr_t)base, size, pool, flags & CGSHIM_BLOCK_GRAPH_POOL);
}

void reporting_freed(const void *base)
{
    if (base && reporting_is_wanted())
        registry_note_block_free((uintptr_t)base);
}
