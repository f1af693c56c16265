/* The latest launches and their pointers, in two rings. */
#include "tracker/steps/history.h"

#include "tracker/memory/blocks.h"
#include "util/hash.h"

/* Sequences are hashed as polynomials, so that the hash of any range follows from two prefixes. */
static const uint64_t HASH_BASE = 0xd1342543de82ef95U;

/* While nothing is allocated or freed, an address that was seen before needs no search. */
static const struct allocation *resolve(struct launch_history *history,
                                        const struct allocations *allocations, uint64_t address)
{
    struct resolved_address *slot =
        &history->resolved[hash_mix(0, address) >> (64 - HISTORY_CACHE_BITS)];
    uint64_t version = blocks_version(allocations);

    if (slot->address != address || slot->table_version != version)
        *slot = (struct resolved_address){address, version,
                                          blocks_find_innermost(allocations, address)};
    return slot->allocation;
}

static bool was_copied(const struct tracked_launch *launch, const struct allocation *allocation)
{
    for (uint32_t i = 0; i < launch->copied_count; i++) {
        if (launch->copied_bases[i] == allocation->base)
            return true;
    }
    return false;
}

/* Returns a hash of the kernel and its pointers. */
static uint64_t add_pointers(struct launch_history *history, const struct allocations *allocations,
                             const struct tracked_launch *launch, struct past_launch *past)
{
    struct word_cursor cursor = {launch->kernel, launch->args, launch->args_size, 0, 0};
    uint64_t signature = hash_mix(0, (uintptr_t)launch->kernel);
    struct word_place place;
    uint64_t address;

    while (launch->kernel && past->pointer_count < HISTORY_POINTERS_PER_LAUNCH &&
           words_next(&cursor, &place, &address)) {
        if (!allocations_may_contain(allocations, address))
            continue;
        const struct allocation *allocation = resolve(history, allocations, address);

        if (!allocation || (!allocation->live && !place.whole))
            continue;
        history->pointers[history->pointer_count++ % HISTORY_POINTERS] =
            (struct past_pointer){address, allocation->generation, place, allocation->live,
                                  was_copied(launch, allocation)};
        past->pointer_count++;
        signature = hash_mix(signature, address);
    }
    return signature;
}

/* A set is kept in order of use, the latest first. */
static uint32_t launches_since_last_use(struct launch_history *history, uint64_t signature)
{
    struct last_use *set = history->last_uses[signature % (HISTORY_LAUNCHES / HISTORY_WAYS)];
    struct last_use now = {(uint32_t)(signature >> 32), (uint32_t)history->count};
    uint32_t way = 0;

    while (way < HISTORY_WAYS - 1 && set[way].tag != now.tag)
        way++;
    uint32_t distance = set[way].tag == now.tag ? now.launch - set[way].launch : 0;

    for (; way > 0; way--)
        set[way] = set[way - 1];
    set[0] = now;
    return distance;
}

static bool is_overwritten(const struct launch_history *history, uint64_t launch)
{
    return history->count - launch > HISTORY_LAUNCHES ||
           history->pointer_count - history_at(history, launch)->first_pointer > HISTORY_POINTERS;
}

void history_add(struct launch_history *history, const struct allocations *allocations,
                 const struct tracked_launch *launch)
{
    struct past_launch *past = &history->launches[history->count % HISTORY_LAUNCHES];

    *past = (struct past_launch){
        .kernel = launch->kernel,
        .hash_before = history->hash,
        .first_pointer = history->pointer_count,
        .follows_wait = history->waited,
    };
    past->reuse =
        launches_since_last_use(history, add_pointers(history, allocations, launch, past));
    history->hash = history->hash * HASH_BASE + hash_mix(1, (uintptr_t)launch->kernel);
    history->waited = false;
    history->count++;
    while (is_overwritten(history, history->oldest))
        history->oldest++;
}

uint64_t history_hash(const struct launch_history *history, uint64_t start, uint32_t length)
{
    uint64_t end = start + length;
    uint64_t all = end == history->count ? history->hash : history_at(history, end)->hash_before;
    uint64_t earlier = history_at(history, start)->hash_before;

    for (uint64_t power = HASH_BASE; length > 0; length /= 2, power *= power)
        earlier *= length % 2 ? power : 1;
    return all - earlier;
}

uint32_t history_waits(const struct launch_history *history, uint64_t end, uint32_t length)
{
    uint32_t waits = 0;

    for (uint64_t i = end - length; i < end; i++)
        waits += history_at(history, i)->follows_wait;
    return waits;
}

uint32_t history_reuses(const struct launch_history *history, uint64_t end, uint32_t length,
                        uint32_t nearest, uint32_t farthest)
{
    uint32_t reuses = 0;

    for (uint64_t i = end - length; i < end; i++) {
        uint32_t reuse = history_at(history, i)->reuse;

        reuses += reuse >= nearest && reuse <= farthest;
    }
    return reuses;
}
