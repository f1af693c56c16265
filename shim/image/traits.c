#include "shim/image/traits.h"

#include <stdlib.h>

#include "util/hash.h"

#define TRAIT_BITS UINT64_C(0xff)

static uint64_t key_of(const void *name, size_t size)
{
    return hash_bytes(size, name, size) & ~TRAIT_BITS;
}

uint64_t traits_group(struct bytes name)
{
    return UINT64_C(1) << (key_of(name.data, name.size) >> 58);
}

bool traits_add(struct traits *traits, struct bytes name, unsigned found)
{
    if (traits->count == traits->capacity) {
        size_t capacity = 2 * traits->capacity + 8;
        uint64_t *rows = realloc(traits->rows, capacity * sizeof *rows);

        if (!rows)
            return false;
        traits->rows = rows;
        traits->capacity = capacity;
    }
    traits->rows[traits->count++] = key_of(name.data, name.size) | found;
    return true;
}

void traits_link(struct traits *traits, size_t first, unsigned of_functions)
{
    for (size_t i = first; i < traits->count; i++)
        if (traits->rows[i] & TRAIT_CALLS)
            traits->rows[i] = (traits->rows[i] | of_functions) & ~(uint64_t)TRAIT_CALLS;
}

unsigned traits_of_import(struct bytes name)
{
    /* Some targets leave TMA between blocks to the driver, which hides the descriptor from us. */
    if (bytes_contain(name, "bulk_tensor"))
        return TRAIT_TENSOR_MAP;
    if (bytes_start_with(name, "cuda") || bytes_start_with(name, "__cudaCDP") ||
        bytes_contain(name, "cnp"))
        return TRAIT_DEVICE_LAUNCH;
    return 0;
}

unsigned traits_find(const struct traits *traits, const char *name)
{
    uint64_t key = key_of(name, strlen(name));
    unsigned found = 0;
    bool is_known = false;

    for (size_t i = 0; i < traits->count; i++) {
        if ((traits->rows[i] & ~TRAIT_BITS) == key) {
            found |= traits->rows[i] & TRAIT_BITS;
            is_known = true;
        }
    }
    return is_known ? found : TRAIT_UNREADABLE;
}

void traits_free(struct traits *traits)
{
    free(traits->rows);
    *traits = (struct traits){0};
}
