/* Linked into a build in which the benchmark chooses, between any two steps, what becomes of the
 * calls of cuBLAS and cuDNN. The linker sends the wrappers' calls here, and all else is the real
 * library's code. Setters may go unseen, so its results can be wrong. It is never installed. */
#include "shim/hooks/libraries/skip.h"
#include "shim/hooks/libraries/skip_backoff.h"

#define EXPORTED __attribute__((visibility("default")))

EXPORTED void cgshim_bench_skip_calls(void);
EXPORTED void cgshim_bench_make_calls(void);
EXPORTED void cgshim_bench_drop_calls(void);

int real_skip_or_call(struct library_call *call,
                      const uint64_t *args) __asm__("__real_skip_or_call");
int switched_skip_or_call(struct library_call *call,
                          const uint64_t *args) __asm__("__wrap_skip_or_call");
void real_note_passed(void) __asm__("__real_skip_backoff_note_passed");
void switched_note_passed(void) __asm__("__wrap_skip_backoff_note_passed");

static enum {
    SKIP,
    MAKE,
    DROP
} choice;
static unsigned phase_of_skipping;

/* Wrappers jump straight to their library in an odd phase. Skipping later goes on in the very phase
 * that it left, so that it keeps what it has learnt. */
static void suspend_skipping(bool makes_calls)
{
    if (choice == SKIP)
        phase_of_skipping = skip_backoff_phase();
    choice = makes_calls ? MAKE : DROP;
    skip_backoff_changes = (phase_of_skipping & ~1U) | makes_calls;
}

void cgshim_bench_skip_calls(void)
{
    if (choice != SKIP)
        skip_backoff_changes = phase_of_skipping;
    choice = SKIP;
}

void cgshim_bench_make_calls(void)
{
    suspend_skipping(true);
}

void cgshim_bench_drop_calls(void)
{
    suspend_skipping(false);
}

/* The program needs a query's answer, so the limit still pays for those. */
int switched_skip_or_call(struct library_call *call, const uint64_t *args)
{
    if (choice != DROP)
        return real_skip_or_call(call, args);
    return call->class == CALL_CALL ? 0 : library_call_real(call, args);
}

void switched_note_passed(void)
{
    if (choice == SKIP)
        real_note_passed();
}
