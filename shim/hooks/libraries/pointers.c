#include "shim/hooks/libraries/pointers.h"

#include "shim/guard/sharing.h"
#include "shim/state/registry.h"

/* Pools and mappings can be on the host too, which only the guard knows. */
static bool is_host_visible(const struct allocation *allocation, uint64_t address)
{
    return allocation->kind == ALLOCATION_MANAGED || allocation->kind == ALLOCATION_PINNED ||
           allocation->kind == ALLOCATION_REGISTERED ||
           (allocation->kind != ALLOCATION_DEVICE &&
            sharing_is_reached_from(&address, sizeof address));
}

enum pointer_kind pointers_classify(uint64_t pointer, const void *context)
{
    struct allocation found;

    /* This answers for most pointers, with no walk through the table. */
    if (registry_is_device_memory(pointer, context))
        return POINTER_DEVICE;
    if (!registry_find_live(pointer, &found))
        return POINTER_UNKNOWN;
    if (is_host_visible(&found, pointer))
        return POINTER_HOST_VISIBLE;
    return !found.context || found.context == context ? POINTER_DEVICE : POINTER_OTHER_CONTEXT;
}

static bool points_into(const uint64_t *words, size_t count, const struct allocation *allocation)
{
    for (size_t i = 0; i < count; i++)
        if (words[i] - allocation->base < allocation->size)
            return true;
    return false;
}

enum own_memory pointers_find_own_memory(const uint64_t *key, size_t key_size,
                                         const struct operands *operands, const void *work,
                                         size_t work_size)
{
    const uint64_t *words = work;
    enum own_memory worst = OWN_PLAIN;
    struct allocation found;

    for (size_t i = 0; i < work_size / sizeof *words; i++) {
        if (!words[i] || !registry_find_live(words[i], &found) ||
            points_into(key, key_size / sizeof *key, &found) ||
            points_into(operands->addresses, operands->count, &found))
            continue;
        if (is_host_visible(&found, words[i]))
            return OWN_HOST_VISIBLE;
        if (found.kind == ALLOCATION_POOL)
            worst = OWN_STREAM_ORDERED;
    }
    return worst;
}
