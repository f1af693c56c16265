#include "shim/hooks/libraries/call_cache.h"

#include <pthread.h>
#include <sys/param.h>

#include "shim/hooks/libraries/budget.h"
#include "shim/hooks/libraries/skip_backoff.h"
#include "util/hash.h"
#include "util/inlining.h"

enum {
    /* A Bloom filter of the calls seen once, so that those that never repeat cost no memory. It is
     * cleared when it has this many, while false matches are still rare. */
    FILTER_WORDS = 4096,
    FILTER_CAPACITY = SKIP_LONGEST_LOOP,
    /* What malloc and the table's buckets add to each call. */
    OVERHEAD = 64,
    /* Enough for a matmul's launch. The processor follows a longer recording by itself. */
    MOST_PREFETCHED = 2048,
};

struct call_cache {
    struct known_call *calls; /* the oldest first */
    struct known_call *likely_next;
    unsigned phase; /* see skip_backoff.h */
    uint32_t filter_count;
    uint64_t filter[FILTER_WORDS];
};

static _Atomic size_t used_bytes;
static pthread_key_t exit_key;
static bool has_exit_key;
static _Thread_local struct call_cache *cache;

/* A relocation lies behind the key. */
static size_t size_of(size_t key_size, bool has_relocation)
{
    return sizeof(struct known_call) + key_size + has_relocation * sizeof(struct relocation);
}

static void release(struct known_call *known, unsigned key_size)
{
    cache->likely_next = NULL;
    used_bytes -= size_of(key_size, known->relocation) + OVERHEAD + known->recording.size;
    free(known->recording.bytes);
    free(known);
}

static void evict(struct known_call *known)
{
    HASH_DEL(cache->calls, known);
    release(known, known->hh.keylen);
}

static bool insert(struct known_call *known, unsigned key_size, unsigned hash)
{
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, cache->calls, known->key, key_size, hash, known);
    if (TABLE_ADDED(known))
        return true;
    release(known, key_size);
    return false;
}

/* A call that was used since we last looked stays, and the newcomer is refused. So a step that is
 * too large for the budget keeps a part of its calls, instead of losing each just before its turn.
 * `spared` is never freed. */
static bool reserve(size_t bytes, const struct known_call *spared)
{
    while (atomic_fetch_add(&used_bytes, bytes) + bytes > budget_for_calls()) {
        struct known_call *oldest = cache ? cache->calls : NULL;

        used_bytes -= bytes;
        if (!oldest || oldest == spared)
            return false;
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): HASH_DEL has moved the head on
        if (oldest->was_used) {
            oldest->was_used = false;
            HASH_DEL(cache->calls, oldest);
            insert(oldest, oldest->hh.keylen, oldest->hh.hashv);
            return false;
        }
        evict(oldest);
    }
    return true;
}

static void clear_filter(void)
{
    cache->filter_count = 0;
    memset(cache->filter, 0, sizeof cache->filter);
}

SLOW_PATH static void start_over(void)
{
    while (cache->calls)
        evict(cache->calls); // NOLINT(clang-analyzer-unix.Malloc): HASH_DEL moves the head on
    clear_filter();
    cache->phase = skip_backoff_phase();
}

static void free_cache(void *unused)
{
    (void)unused;
    start_over();
    free(cache);
    cache = NULL;
    used_bytes -= sizeof *cache;
}

static void create_exit_key(void)
{
    has_exit_key = pthread_key_create(&exit_key, free_cache) == 0;
}

SLOW_PATH static bool create_cache(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, create_exit_key);
    if (!has_exit_key || !reserve(sizeof *cache, NULL))
        return false;
    cache = calloc(1, sizeof *cache);
    if (cache && pthread_setspecific(exit_key, cache) == 0)
        return true;
    free(cache);
    cache = NULL;
    used_bytes -= sizeof *cache;
    return false;
}

/* Returns whether it was there already. */
static bool add_to_filter(uint64_t hash)
{
    uint64_t *word = &cache->filter[(hash >> 32) % FILTER_WORDS];
    uint64_t bits = UINT64_C(1) << (hash >> 52) % 64 | UINT64_C(1) << (hash >> 58);

    if ((*word & bits) == bits)
        return true;
    if (++cache->filter_count > FILTER_CAPACITY)
        clear_filter();
    *word |= bits;
    return false;
}

SLOW_PATH static struct known_call *add(const struct call_key *key, unsigned size, unsigned hash)
{
    size_t bytes = size_of(size, key->is_without_operands);

    if (!reserve(bytes + OVERHEAD, NULL))
        return NULL;

    struct known_call *known = calloc(1, bytes);

    if (!known) {
        used_bytes -= bytes + OVERHEAD;
        return NULL;
    }
    if (key->is_without_operands)
        known->relocation = (struct relocation *)&known->key[key->count];
    known->was_used = true;
    memcpy(known->key, key->words, size);
    return insert(known, size, hash) ? known : NULL;
}

static void prefetch(const void *start, size_t size)
{
    for (size_t at = 0; at < MIN(size, MOST_PREFETCHED); at += CACHE_LINE)
        __builtin_prefetch((const char *)start + at, 0, 2);
}

/* A step's calls were added in their order, and have left the core's cache since the last step. So
 * the next one's recording is fetched now, and the key of the one after that. */
static struct known_call *note_use(struct known_call *known)
{
    struct known_call *next = known->hh.next;

    known->was_used = true;
    cache->likely_next = next;
    if (next)
        prefetch(next->recording.bytes, next->recording.size);
    if (next && next->hh.next)
        prefetch(next->hh.next, sizeof *next + next->hh.keylen);
    return known;
}

struct known_call *call_cache_find(const struct call_key *key, enum library_outcome *why_not)
{
    unsigned size = (unsigned)(key->count * sizeof *key->words);

    *why_not = LIBRARY_MEMORY;
    if (!cache && !create_cache())
        return NULL;
    if (UNLIKELY(cache->phase != skip_backoff_phase()))
        start_over();

    struct known_call *known = cache->likely_next;

    if (known && known->hh.keylen == size && memcmp(known->key, key->words, size) == 0)
        return note_use(known);

    uint64_t hash = hash_long_key(key->words, key->count);

    HASH_FIND_BYHASHVALUE(hh, cache->calls, key->words, size, (unsigned)hash, known);
    if (known)
        return note_use(known);
    if (add_to_filter(hash))
        return add(key, size, (unsigned)hash);
    *why_not = LIBRARY_NEW;
    return NULL;
}

bool call_cache_store(struct known_call *known, struct recording recording)
{
    used_bytes -= known->recording.size;
    free(known->recording.bytes);
    known->recording = (struct recording){0};
    if (recording.size > 0 && !reserve(recording.size, known)) {
        free(recording.bytes);
        return false;
    }
    known->recording = recording;
    return true;
}
