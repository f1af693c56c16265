#include "shim/engine/settings.h"

#include "shim/engine/spin.h"
#include "tracker/hash.h"

/* Losing an entry costs one flush, so a fixed table will do. */
enum {
    SLOTS = 4096,
    SLOTS_PER_KEY = 4
};

struct setting {
    struct setting_key key;
    const struct kernel *kernel;
    int value;
};

static atomic_bool lock;
static struct setting settings[SLOTS];
static bool any_recorded;

/* The key's slot, or else the one to put it in. */
static struct setting *find(const struct setting_key *key)
{
    uint64_t first = hash_mix((uintptr_t)key->handle, (uint64_t)key->attribute << 48);
    struct setting *chosen = &settings[first % SLOTS];

    for (uint64_t i = 0; i < SLOTS_PER_KEY; i++) {
        struct setting *setting = &settings[(first + i) % SLOTS];

        if (memcmp(&setting->key, key, sizeof *key) == 0)
            return setting;
        if (!setting->kernel)
            chosen = setting;
    }
    return chosen;
}

bool settings_hold_value(const struct setting_key *key, int value)
{
    spin_lock(&lock);

    const struct setting *setting = find(key);
    bool holds =
        setting->kernel && setting->value == value && memcmp(&setting->key, key, sizeof *key) == 0;

    spin_unlock(&lock);
    return holds;
}

void settings_record(const struct setting_key *key, const struct kernel *kernel, int value)
{
    spin_lock(&lock);
    /* Another handle may name the same code, and then its setting has just been overwritten. */
    for (struct setting *other = settings; other < settings + SLOTS; other++)
        if ((other->kernel == kernel || !kernel) && other->key.attribute == key->attribute &&
            other->value != value)
            other->kernel = NULL;
    *find(key) = (struct setting){*key, kernel, value};
    any_recorded = true;
    spin_unlock(&lock);
}

void settings_forget(void)
{
    spin_lock(&lock);
    if (any_recorded)
        memset(settings, 0, sizeof settings);
    any_recorded = false;
    spin_unlock(&lock);
}
