/* Keeps findings readable: each is listed once and then counted, and only so many are listed.
 * A zeroed table is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    FINDING_TABLE_MAX_LISTED = 1024,
    FINDING_TABLE_MAX_KNOWN = 1 << 16
};

/* One kind of finding's allowance, so that a noisy kind cannot crowd out the others. Findings that
 * come in the same burst, such as a step, mostly have one cause between them. */
struct quota {
    uint32_t per_burst;
    uint32_t in_all;
    uint64_t burst;
    uint32_t used_in_burst;
    uint32_t used;
};

struct finding {
    uint64_t key;   /* a hash of where and why */
    uint64_t event; /* unless 0, the same event twice in a row is counted once */
    uint64_t burst;
    struct quota *quota;
};

enum verdict {
    VERDICT_KNOWN,
    VERDICT_OMITTED,
    VERDICT_LISTED
};

struct finding_table {
    struct finding_table_entry *entries;
    uint64_t counts[FINDING_TABLE_MAX_LISTED]; /* by id */
    uint32_t listed;                           /* the newest one's id is this less 1 */
    uint32_t omitted;
    uint64_t changes;
};

enum verdict finding_table_note(struct finding_table *table, const struct finding *finding);
void finding_table_clear(struct finding_table *table);
