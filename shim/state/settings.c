#include "shim/state/settings.h"

#include "shim/locks.h"
#include "util/inlining.h"
#include "util/table.h"

/* A lost entry looks like a change and costs the kernel's graphs, so none goes before this. */
enum {
    MAX_SETTINGS = 16384,
    LAUNCHES_TO_SETTLE = 16,
};

struct setting {
    struct setting_key key;
    struct code code;
    int value;
    bool is_known;
    struct setting *next; /* in its group */
    UT_hash_handle hh;
};

static struct spinlock lock = SPINLOCK(LOCK_SETTINGS);
static struct setting *settings;
READ_MOSTLY static _Atomic uint64_t changes; /* written under the lock */

static struct group {
    struct setting *settings;
    struct code loser;      /* the last whose change cost its configurations */
    uint32_t launches_left; /* it is restless unless this is 0 */
} groups[CODE_GROUPS];

static bool is_same(struct code a, struct code b)
{
    return a.kernel && a.kernel == b.kernel && a.library_handle == b.library_handle;
}

/* Takes the lock. */
static struct group *lock_group(struct code code)
{
    spinlock_lock(&lock);
    return &groups[code_group(code.kernel)];
}

static void forget(void)
{
    TABLE_FREE_ALL(settings);
    memset(groups, 0, sizeof groups);
}

static struct setting *find(const struct setting_key *key)
{
    struct setting *setting;

    HASH_FIND(hh, settings, key, sizeof *key, setting);
    return setting;
}

static struct setting *add(struct group *group, const struct setting_key *key, struct code code)
{
    struct setting *setting = malloc(sizeof *setting);

    if (!setting)
        return NULL;
    *setting = (struct setting){.key = *key, .code = code};
    HASH_ADD(hh, settings, key, sizeof *key, setting);
    if (!TABLE_ADDED(setting)) {
        free(setting);
        return NULL;
    }
    LL_PREPEND(group->settings, setting);
    return setting;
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
    struct group *group = lock_group(code);
    struct setting *setting = find(key);

    /* Unknown code may be that of any setting. */
    if (!code.kernel ||
        (setting ? !is_same(setting->code, code) : HASH_COUNT(settings) >= MAX_SETTINGS)) {
        forget();
        setting = NULL;
    }
    /* Another handle may name the same code, and then its setting has just been overwritten. */
    for (struct setting *other = group->settings; other; other = other->next)
        if (other->key.attribute == key->attribute && other->value != value &&
            code_may_be_same(code, other->code))
            other->is_known = false;
    if (setting || (code.kernel && (setting = add(group, key, code)))) {
        setting->value = value;
        setting->is_known = true;
    }
    if (group->launches_left > 0 && is_same(group->loser, code))
        group->launches_left = LAUNCHES_TO_SETTLE;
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
    forget();
    spinlock_unlock(&lock);
}

void settings_note_loss(struct code code)
{
    struct group *group = lock_group(code);

    group->launches_left = is_same(group->loser, code) ? LAUNCHES_TO_SETTLE : 0;
    group->loser = code;
    spinlock_unlock(&lock);
}

bool settings_allow_learning(struct code code)
{
    struct group *group = lock_group(code);
    bool is_restless = group->launches_left > 0 && code_may_be_same(group->loser, code);

    group->launches_left -= is_restless;
    spinlock_unlock(&lock);
    return !is_restless;
}
