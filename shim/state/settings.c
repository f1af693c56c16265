#include "shim/state/settings.h"

#include "shim/locks.h"
#include "util/hash.h"
#include "util/inlining.h"
#include "util/table.h"

/* A lost entry looks like a change and costs the kernel's graphs, so none goes before this. */
enum {
    MAX_SETTINGS = 16384,
    WATCHED_KERNELS = 64,
    LAUNCHES_TO_SETTLE = 16,
};

struct setting {
    struct setting_key key;
    struct code code;
    int value;
    bool is_known;
    UT_hash_handle hh;
};

static struct spinlock lock = SPINLOCK(LOCK_SETTINGS);
static struct setting *settings;
READ_MOSTLY static _Atomic uint64_t changes; /* written under the lock */

static struct loser {
    struct code code;
    uint32_t launches_left; /* it is restless unless this is 0 */
} losers[WATCHED_KERNELS];

static struct setting *find(const struct setting_key *key)
{
    struct setting *setting;

    HASH_FIND(hh, settings, key, sizeof *key, setting);
    return setting;
}

static struct setting *add(const struct setting_key *key)
{
    if (HASH_COUNT(settings) >= MAX_SETTINGS)
        TABLE_FREE_ALL(settings);

    struct setting *setting = malloc(sizeof *setting);

    if (!setting)
        return NULL;
    setting->key = *key;
    HASH_ADD(hh, settings, key, sizeof *key, setting);
    if (TABLE_ADDED(setting))
        return setting;
    free(setting);
    return NULL;
}

bool settings_hold_value(const struct setting_key *key, int value)
{
    spinlock_lock(&lock);

    const struct setting *setting = find(key);
    bool holds = setting && setting->is_known && setting->value == value;

    spinlock_unlock(&lock);
    return holds;
}

void settings_record(const struct setting_key *key, struct code code, int value)
{
    spinlock_lock(&lock);
    /* Another handle may name the same code, and then its setting has just been overwritten. */
    for (struct setting *other = settings; other; other = other->hh.next)
        if (other->key.attribute == key->attribute && other->value != value &&
            code_may_be_same(code, other->code))
            other->is_known = false;

    struct setting *setting = find(key);

    if (setting || (setting = add(key))) {
        setting->code = code;
        setting->value = value;
        setting->is_known = code.kernel != NULL;
    }
    atomic_store_explicit(&changes, settings_changes() + 1, memory_order_release);
    spinlock_unlock(&lock);
}

/* Acquire: whoever sees a count also finds the driver changed. */
uint64_t settings_changes(void)
{
    return atomic_load_explicit(&changes, memory_order_acquire);
}

void settings_forget(void)
{
    spinlock_lock(&lock);
    TABLE_FREE_ALL(settings);
    memset(losers, 0, sizeof losers);
    spinlock_unlock(&lock);
}

/* Takes the lock. */
static struct loser *lock_loser(struct code code)
{
    spinlock_lock(&lock);
    return &losers[hash_mix(0, (uintptr_t)code.kernel) % WATCHED_KERNELS];
}

static bool is_same(struct code a, struct code b)
{
    return a.kernel && a.kernel == b.kernel && a.library_handle == b.library_handle;
}

void settings_note_loss(struct code code)
{
    struct loser *loser = lock_loser(code);

    *loser = (struct loser){code, is_same(loser->code, code) ? LAUNCHES_TO_SETTLE : 0};
    spinlock_unlock(&lock);
}

bool settings_note_change_if_restless(struct code code)
{
    struct loser *loser = lock_loser(code);
    bool is_restless = loser->launches_left > 0 && is_same(loser->code, code);

    if (is_restless)
        loser->launches_left = LAUNCHES_TO_SETTLE;
    spinlock_unlock(&lock);
    return is_restless;
}

bool settings_allow_learning(struct code code)
{
    struct loser *loser = lock_loser(code);
    bool is_restless = loser->launches_left > 0 && code_may_be_same(loser->code, code);

    loser->launches_left -= is_restless;
    spinlock_unlock(&lock);
    return !is_restless;
}
