/* Ties the words of a graph's node to the allocations that they were meant for, and drops the words
 * that are no pointers. Hold no lock while calling these.
 *
 * An address means what was there when the program last gave it to a graph, in that place among the
 * arguments. Since that is not kept by node, it holds as well for a clone, or for a graph embedded
 * in another. */
#pragma once

#include "shim/diagnose/audit_work.h"

/* For work that the program has given just now. */
void audit_bind_now(struct audit_work *work);

/* The same, and remembers the outcome for audit_bind_as_given(). */
void audit_bind_and_remember(struct audit_work *work);
void audit_bind_as_given(struct audit_work *work);

/* Whether the pointer still leads to the memory that it was meant for. If that has been mapped,
 * registered or opened again, the pointer is bound to the new allocation. Unlike the others, this
 * never calls the driver, so a lock may be held. */
bool audit_is_sound(struct audit_pointer *pointer);

/* After a graph could not be read: what its addresses meant before must not stand for them. */
void audit_forget_given(void);
