/* Keeps findings readable: each is listed once and then counted, and only so many are listed. */
#include "tracker/ledger.h"

#include <stdlib.h>

#include "tracker/table.h"

struct ledger_entry {
    uint64_t key;
    uint64_t event;
    uint64_t *count; /* NULL if it is not listed */
    UT_hash_handle hh;
};

static bool take_from(struct quota *quota, uint64_t burst)
{
    if (quota->burst != burst)
        quota->used_in_burst = 0;
    quota->burst = burst;
    if (quota->used_in_burst >= quota->per_burst || quota->used >= quota->in_all)
        return false;
    quota->used_in_burst++;
    quota->used++;
    return true;
}

static struct ledger_entry *add(struct ledger *ledger, const struct finding *finding)
{
    struct ledger_entry *entry = calloc(1, sizeof *entry);

    if (!entry)
        return NULL;
    entry->key = finding->key;
    entry->event = finding->event;
    HASH_ADD(hh, ledger->entries, key, sizeof entry->key, entry);
    if (TABLE_ADDED(entry))
        return entry;
    free(entry);
    return NULL;
}

static enum verdict note_new(struct ledger *ledger, const struct finding *finding)
{
    bool listed = ledger->listed < LEDGER_MAX_LISTED && take_from(finding->quota, finding->burst);
    struct ledger_entry *entry =
        listed || ledger->omitted < LEDGER_MAX_KNOWN ? add(ledger, finding) : NULL;

    /* What cannot be remembered would pass for new every time. */
    if (!entry)
        return VERDICT_KNOWN;
    ledger->changes++;
    if (!listed) {
        ledger->omitted++;
        return VERDICT_OMITTED;
    }
    entry->count = &ledger->counts[ledger->listed++];
    *entry->count = 1;
    return VERDICT_LISTED;
}

enum verdict ledger_note(struct ledger *ledger, const struct finding *finding)
{
    struct ledger_entry *entry;

    HASH_FIND(hh, ledger->entries, &finding->key, sizeof finding->key, entry);
    if (!entry)
        return note_new(ledger, finding);
    if (entry->count && (finding->event == 0 || finding->event != entry->event)) {
        ++*entry->count;
        ledger->changes++;
    }
    entry->event = finding->event;
    return VERDICT_KNOWN;
}

void ledger_clear(struct ledger *ledger)
{
    TABLE_FREE_ALL(ledger->entries);
    *ledger = (struct ledger){0};
}
