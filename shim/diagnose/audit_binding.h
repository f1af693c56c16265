/* Ties the words of a graph's node to the memory that they were meant for, and drops the words that
 * are no pointers. Hold no lock while calling these.
 *
 * An address means what was there when the program last gave it to a graph, in that place among a
 * kernel's arguments. Since that is not kept by node, it holds as well for a clone, or for a graph
 * embedded in another. */
#pragma once

#include "shim/diagnose/audit_work.h"

/* For work that the program has given just now, from `here`. */
void audit_bind_now(struct audit_work *work, const struct backtrace *here);

/* The same, and remembers the outcome for audit_bind_as_given(). */
void audit_bind_and_remember(struct audit_work *work, const struct backtrace *here,
                             bool may_have_leftovers);

/* The same, at the end of a capture, for the words that were not bound as they were captured.
 * Unless `checks_blocks`, all of them are tied to driver allocations alone. */
void audit_bind_captured(struct audit_work *work, const struct backtrace *here, bool checks_blocks);

void audit_bind_as_given(struct audit_work *work);

/* After a graph could not be read: what its addresses meant before must not stand for them. */
void audit_forget_given(void);
