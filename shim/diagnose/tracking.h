/* Shows the journal's entries to the tracker, and reports what it finds. Once it has started, the
 * caller holds the journal's reader's lock. */
#pragma once

#include "shim/diagnose/events.h"
#include "shim/diagnose/journal.h"

/* Returns false if there is no memory. */
bool tracking_start(void);
void tracking_handle(const struct journal_entry *entry);
void tracking_finish(void);

/* As watch_date(). */
struct dated_allocation tracking_date(const struct allocation *allocation);
