/* Keeps findings readable: each is listed once and then counted, and only so many are listed. */
#include "shim/diagnose/finding_table.h"

#include <stdlib.h>

#include "util/table.h"

struct finding_table_entry {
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

static struct finding_table_entry *add(struct finding_table *table, const struct finding *finding)
{
    struct finding_table_entry *entry = calloc(1, sizeof *entry);

    if (!entry)
        return NULL;
    entry->key = finding->key;
    entry->event = finding->event;
    HASH_ADD(hh, table->entries, key, sizeof entry->key, entry);
    if (TABLE_ADDED(entry))
        return entry;
    free(entry);
    return NULL;
}

static enum verdict note_new(struct finding_table *table, const struct finding *finding)
{
    bool listed =
        table->listed < FINDING_TABLE_MAX_LISTED && take_from(finding->quota, finding->burst);
    struct finding_table_entry *entry =
        listed || table->omitted < FINDING_TABLE_MAX_KNOWN ? add(table, finding) : NULL;

    /* What cannot be remembered would pass for new every time. */
    if (!entry)
        return VERDICT_KNOWN;
    table->changes++;
    if (!listed) {
        table->omitted++;
        return VERDICT_OMITTED;
    }
    entry->count = &table->counts[table->listed++];
    *entry->count = 1;
    return VERDICT_LISTED;
}

enum verdict finding_table_note(struct finding_table *table, const struct finding *finding)
{
    struct finding_table_entry *entry;

    HASH_FIND(hh, table->entries, &finding->key, sizeof finding->key, entry);
    if (!entry)
        return note_new(table, finding);
    if (entry->count && (finding->event == 0 || finding->event != entry->event)) {
        ++*entry->count;
        table->changes++;
    }
    entry->event = finding->event;
    return VERDICT_KNOWN;
}

void finding_table_clear(struct finding_table *table)
{
    TABLE_FREE_ALL(table->entries);
    *table = (struct finding_table){0};
}
