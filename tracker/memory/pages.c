#include "tracker/memory/pages.h"

static bool covers_page_of(const struct allocation *allocation, uint64_t address)
{
    uint64_t start = address - address % PAGE_BYTES;

    return start >= allocation->base && allocation->size - (start - allocation->base) >= PAGE_BYTES;
}

bool pages_is_device_memory(struct pages *pages, const struct allocations *table, uint64_t address,
                            const void *context)
{
    uint64_t page = address / PAGE_BYTES;
    uint64_t bit = UINT64_C(1) << page % PAGES_PER_GROUP;
    uint64_t number = page / PAGES_PER_GROUP;
    struct page_group *group = &pages->groups[number % PAGE_GROUPS];

    if (group->number != number || group->context != context || group->frees != table->frees)
        *group = (struct page_group){.number = number, .context = context, .frees = table->frees};
    if (group->known & bit)
        return true;

    const struct allocation *found = allocations_find_live(table, address);

    if (!found || found->kind != ALLOCATION_DEVICE || found->context != context)
        return false;
    if (covers_page_of(found, address))
        group->known |= bit;
    return true;
}
