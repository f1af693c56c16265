#include "shim/guard/sharing.h"

#include <stdatomic.h>
#include <sys/param.h>

#include "shim/locks.h"
#include "shim/report/log.h"
#include "shim/state/registry.h"
#include "util/inlining.h"
#include "util/ranges.h"
#include "util/table.h"

enum {
    PAGE_SHIFT = 21,
    FILTER_BITS = 1 << 18,
};

struct shared_range {
    struct range range; /* first, so that a range is its entry */
    const void *context;
};

static struct {
    struct mutex lock;
    struct range *ranges;
    atomic_bool extends_to_all;
    /* A filter that nearly every word of a launch fails, with no lock. Relaxed loads suffice: it
     * only ever widens, so any mix of old and new values covers the earlier ranges, and the order
     * of the program's own calls makes an addition visible to the launches that need it. */
    _Atomic uint64_t lowest;
    _Atomic uint64_t highest;
    _Atomic uint8_t pages[FILTER_BITS / 8];
} sharing = {.lock = MUTEX(LOCK_SHARING)};

static void drop(struct range *range)
{
    ranges_remove(&sharing.ranges, range);
    free(range);
}

static void widen_filter(const struct range *range)
{
    uint64_t first = range->start >> PAGE_SHIFT;
    uint64_t last = MIN(range->end >> PAGE_SHIFT, first + FILTER_BITS);

    for (uint64_t page = first; page <= last; page++)
        sharing.pages[page % FILTER_BITS / 8] |= 1U << page % 8;
    if (range->start < sharing.lowest || !sharing.lowest)
        sharing.lowest = range->start;
    if (range->end > sharing.highest)
        sharing.highest = range->end;
}

void sharing_add(uint64_t base, uint64_t size, const void *context)
{
    struct shared_range *made = malloc(sizeof *made);
    struct range *overlap;

    if (!made) {
        sharing_extend_to_all("no memory to record a shared allocation");
        return;
    }
    *made = (struct shared_range){{.start = base, .end = base + MAX(size, 1)}, context};
    mutex_lock(&sharing.lock);
    while ((overlap = ranges_first_overlap(sharing.ranges, made->range.start, made->range.end))) {
        made->range.start = MIN(made->range.start, overlap->start);
        made->range.end = MAX(made->range.end, overlap->end);
        drop(overlap);
    }
    ranges_insert(&sharing.ranges, &made->range);
    widen_filter(&made->range);
    mutex_unlock(&sharing.lock);
}

void sharing_add_allocation(uint64_t address)
{
    struct allocation found;

    if (registry_find_live(address, &found))
        sharing_add(found.base, found.size, found.context);
    else
        sharing_extend_to_all("a pointer to shared memory in a device variable");
}

void sharing_note_upload(uint64_t to, const void *from, size_t bytes)
{
    size_t skipped = -to % sizeof(uint64_t);

    if (bytes > skipped && bytes <= SHARING_LARGEST_UPLOAD &&
        sharing_is_reached_from((const char *)from + skipped, bytes - skipped))
        sharing_add_allocation(to);
}

static bool passes_filter(uint64_t address)
{
    uint64_t page = address >> PAGE_SHIFT;

    return atomic_load_explicit(&sharing.pages[page % FILTER_BITS / 8], memory_order_relaxed) >>
               page % 8 &
           1;
}

void sharing_remove(uint64_t base, uint64_t size)
{
    struct range *range;

    if (size == 1 && !passes_filter(base))
        return;
    mutex_lock(&sharing.lock);
    while ((range = ranges_first_overlap(sharing.ranges, base, base + size)) &&
           range->start >= base)
        drop(range);
    mutex_unlock(&sharing.lock);
}

void sharing_remove_context(const void *context)
{
    struct range *range;

    mutex_lock(&sharing.lock);
    for (uint64_t at = 0; (range = ranges_first_overlap(sharing.ranges, at, UINT64_MAX));) {
        at = range->end;
        if (((struct shared_range *)range)->context == context)
            drop(range);
    }
    mutex_unlock(&sharing.lock);
}

void sharing_extend_to_all(const char *cause)
{
    if (!atomic_exchange(&sharing.extends_to_all, true))
        log_info("any kernel may now write shared memory, so only those in CGSHIM_TRUST go in "
                 "graphs. The cause: %s",
                 cause);
}

/* Relaxed: the flag publishes no other data. */
bool sharing_extends_to_all(void)
{
    return atomic_load_explicit(&sharing.extends_to_all, memory_order_relaxed);
}

SLOW_PATH static bool is_shared(uint64_t address)
{
    mutex_lock(&sharing.lock);

    bool is_found = ranges_first_overlap(sharing.ranges, address, address + 1) != NULL;

    mutex_unlock(&sharing.lock);
    return is_found;
}

/* A kernel may still be writing the pinned source of an upload. A stale word is as good as any. */
__attribute__((no_sanitize("thread"))) bool sharing_is_reached_from(const void *data, size_t size)
{
    uint64_t lowest = atomic_load_explicit(&sharing.lowest, memory_order_relaxed);
    uint64_t span = atomic_load_explicit(&sharing.highest, memory_order_relaxed) - lowest;
    uint64_t word;

    for (size_t at = 0; span > 0 && at + sizeof word <= size; at += sizeof word) {
        __builtin_memcpy(&word, (const char *)data + at, sizeof word);
        if (word - lowest < span && passes_filter(word) && is_shared(word))
            return true;
    }
    return false;
}
