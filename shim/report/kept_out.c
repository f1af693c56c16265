#include "shim/report/kept_out.h"

#include <stdlib.h>

#include "util/hash.h"
#include "util/names.h"

enum {
    SLOTS = 4096,
    SLOTS_PER_KEY = 16,
    MOST_WRITTEN = 256,
    REASON_BITS = 8,
};

/* A key is the name's address and the reason in one word, so that one exchange claims a slot. */
static struct {
    _Atomic uint64_t key;
    _Atomic uint64_t launches;
} slots[SLOTS];

struct row {
    uint64_t key;
    uint64_t launches;
};

void kept_out_count(const char *name, enum reason reason)
{
    uint64_t key = (uintptr_t)name << REASON_BITS | reason;

    for (uint64_t i = 0; i < SLOTS_PER_KEY; i++) {
        size_t index = (hash_mix(0, key) + i) % SLOTS;
        uint64_t found = slots[index].key;

        /* A failed exchange gives the winner's key, which may be this same one. */
        if (found == 0 && atomic_compare_exchange_strong(&slots[index].key, &found, key))
            found = key;
        if (found == key) {
            /* Relaxed, so a reader may see the count before the key. */
            atomic_fetch_add_explicit(&slots[index].launches, 1, memory_order_relaxed);
            return;
        }
    }
}

static int by_most_launches(const void *a, const void *b)
{
    uint64_t first = ((const struct row *)a)->launches;
    uint64_t second = ((const struct row *)b)->launches;

    return (first < second) - (first > second);
}

void kept_out_write_json(struct json *json, const char *key)
{
    static struct row rows[SLOTS];
    char name[READABLE_NAME_SIZE];
    size_t count = 0;

    for (size_t i = 0; i < SLOTS; i++)
        if (slots[i].key != 0 && slots[i].launches > 0)
            rows[count++] = (struct row){slots[i].key, slots[i].launches};
    qsort(rows, count, sizeof *rows, by_most_launches);
    json_open_array(json, key);
    for (const struct row *row = rows; row < rows + count && row < rows + MOST_WRITTEN; row++) {
        json_open_object(json, NULL);
        json_string(json, "kernel", names_readable((const char *)(row->key >> REASON_BITS), name));
        json_string(json, "reason", reason_keys[row->key % (1 << REASON_BITS)]);
        json_number(json, "launches", row->launches);
        json_close_object(json);
    }
    json_close_array(json);
}
