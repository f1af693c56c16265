#include "shim/state/query_cache.h"

#include "shim/report/knobs.h"
#include "shim/state/bypass.h"
#include "util/hash.h"
#include "util/inlining.h"
#include "util/spin.h"

enum {
    SETS = 2048,
    WAYS = 2
};

struct cached_answer {
    _Alignas(CACHE_LINE) _Atomic(const void *) asked;
    _Atomic(const void *) context;
    _Atomic(const void *) subject;
    _Atomic uint64_t detail;
    _Atomic uint64_t changes;
    _Atomic uint64_t epoch;
    _Atomic uint64_t answer;
};

/* A sequence lock: odd while a writer is at work. Readers give up if it moves under them. Every
 * field is a sequentially consistent atomic, so no read can move past the second look at it. */
READ_MOSTLY static _Atomic uint64_t version;
static struct cached_answer entries[SETS][WAYS];

static struct cached_answer *set_of(const struct question *question)
{
    uint64_t hash = hash_mix((uintptr_t)question->asked ^ (uintptr_t)question->context << 16,
                             (uintptr_t)question->subject ^ question->detail * 0x10001000100U);

    return entries[hash % SETS];
}

bool query_cache_is_usable(void)
{
    return LIKELY(knobs.shortcuts) && LIKELY(!bypass_is_on());
}

static bool is_about(const struct cached_answer *entry, const struct question *question)
{
    /* One branch instead of five. */
    return (((uintptr_t)entry->asked ^ (uintptr_t)question->asked) |
            ((uintptr_t)entry->context ^ (uintptr_t)question->context) |
            ((uintptr_t)entry->subject ^ (uintptr_t)question->subject) |
            (entry->detail ^ question->detail) | (entry->epoch ^ question->epoch)) == 0;
}

bool query_cache_recall(struct question *question, uint64_t *answer)
{
    const struct cached_answer *set = set_of(question);
    uint64_t seen = version;

    question->epoch = bypass_epoch();
    for (int way = 0; way < WAYS && seen % 2 == 0 && query_cache_is_usable(); way++) {
        if (LIKELY(is_about(&set[way], question))) {
            *answer = set[way].answer;
            return set[way].changes == question->changes && version == seen;
        }
    }
    return false;
}

SLOW_PATH void query_cache_keep(const struct question *question, uint64_t answer)
{
    struct cached_answer *set = set_of(question);
    uint64_t seen = version & ~UINT64_C(1);

    if (!query_cache_is_usable() || !atomic_compare_exchange_strong(&version, &seen, seen + 1))
        return;

    /* The first way, unless what it holds is still good. */
    struct cached_answer *entry =
        &set[set[0].asked && set[0].epoch == question->epoch && !is_about(&set[0], question)];

    entry->asked = question->asked;
    entry->context = question->context;
    entry->subject = question->subject;
    entry->detail = question->detail;
    entry->changes = question->changes;
    entry->epoch = question->epoch;
    entry->answer = answer;
    version = seen + 2;
}
