#include "shim/state/loaded.h"

#include <stdatomic.h>

#include "shim/state/driver.h"
#include "util/hash.h"

enum {
    SLOTS = 16384,
    SLOTS_PER_KEY = 4
};

/* A slot holds a key plus the era, so that a new era outdates all of them at once. */
static _Atomic uint64_t slots[SLOTS];
static _Atomic uint64_t era;

bool loaded_note(const void *owner, const char *name)
{
    uint64_t key = hash_mix((uintptr_t)driver_current_context() << 16, (uintptr_t)owner);

    if (name)
        key = hash_bytes(key, name, strlen(name));

    _Atomic uint64_t *set = &slots[key % (SLOTS / SLOTS_PER_KEY) * SLOTS_PER_KEY];
    uint64_t mark = key + era;

    for (int i = 0; i < SLOTS_PER_KEY; i++)
        if (set[i] == mark)
            return false;
    for (int i = SLOTS_PER_KEY - 1; i > 0; i--)
        set[i] = set[i - 1];
    set[0] = mark;
    return true;
}

void loaded_forget(void)
{
    era += SLOTS;
}
