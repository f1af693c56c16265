/* Holds records, waits and destructions of events, in the queue that the thread is launching on.
 *
 * A record that is overwritten or destroyed while its batch is open is dead: only the waits that
 * came in between can tell that it was made. Any other record reaches the driver at its place.
 *
 * An event's held operations all lie in one queue. A call that is not held sends them first. */
#pragma once

#include "shim/submit/queue.h"

/* These return whether the call is held, or has no effect. If not, the program's own call follows,
 * and all that it depends on has been flushed. */
bool events_record(struct flush_cause *cause, CUevent event, CUstream stream, unsigned flags);
bool events_wait(struct flush_cause *cause, CUevent event, CUstream stream, unsigned flags);
bool events_destroy(struct flush_cause *cause, CUevent event);

/* Before a call that waits for the event, or reads its time. */
void events_flush_record(struct flush_cause *cause, CUevent event, bool reads_time);

/* The same for a query, which must not block. Returns false if the driver has no room for the
 * record yet. */
bool events_flush_for_query(struct flush_cause *cause, CUevent event);

/* Before a call that may record or wait for any event, without naming it. */
void events_flush_all(struct flush_cause *cause);
