/* Ties the words of a graph's node to the allocations that they were meant for, and drops the words
 * that are no pointers. Hold no lock while calling these.
 *
 * An address means what was there when the program last gave it to a graph. Since that is kept by
 * address and not by node, it holds as well for a clone, or for a graph embedded in another. */
#pragma once

#include "shim/watch/audit_nodes.h"

/* For work that the program has given just now. */
void audit_bind_now(struct audit_work *work);

/* The same, and remembers the outcome for audit_bind_as_given(). */
void audit_bind_and_remember(struct audit_work *work);
void audit_bind_as_given(struct audit_work *work);

/* After a graph could not be read: what its addresses meant before must not stand for them. */
void audit_forget_given(void);
