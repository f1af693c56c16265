/* The check of the order in locks.h. It is compiled only into test builds. */
#include "shim/locks.h"

#ifdef CGSHIM_CHECK_LOCKS

#include <stdio.h>
#include <stdlib.h>

/* A bit for each rank. */
static _Thread_local uint64_t held;

static void require(bool holds, const char *fault, enum lock_rank rank)
{
    if (holds)
        return;
    fprintf(stderr, "cgshim: lock %d %s; the thread holds %#llx\n", rank, fault,
            (unsigned long long)held);
    abort();
}

void locks_note_taking(enum lock_rank rank)
{
    require(held >> rank == 0, "is taken out of order", rank);
    held |= UINT64_C(1) << rank;
}

void locks_note_released(enum lock_rank rank)
{
    locks_assert_held(rank);
    held &= ~(UINT64_C(1) << rank);
}

void locks_assert_held(enum lock_rank rank)
{
    require(held >> rank & 1, "is not held", rank);
}

#endif
