/* Kernels take structs with padding and unused array slots, which hold whatever was on the stack.
 * That is often the address of a tensor from the warm-up, and the audit would blame its free. */
#pragma once

/* Zeroes the unused stack below the caller, if the thread has enough of it. */
void leftovers_clear(void);
