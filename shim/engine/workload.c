#include "shim/engine/workload.h"

#include "shim/engine/spin.h"

enum {
    WINDOW_NS = 30 * NS_PER_MS,
    /* A longer gap is a rest of the program's, and says nothing of its pace. */
    LONGEST_GAP_NS = 10 * NS_PER_MS,
    /* Shares of the program's time. Two limits keep the answer steady. */
    TAKE_OVER_PERCENT = 8,
    HAND_BACK_PERCENT = 5,
    /* Callers that send for themselves must also read the clock at every launch. */
    QUICK_LAUNCH_NS = 3000,
};

static _Alignas(CACHE_LINE) atomic_bool is_worth_a_core = true;

void workload_note_batch(uint32_t ops, uint64_t began_ns, uint64_t ended_ns)
{
    static struct {
        _Alignas(CACHE_LINE) uint64_t last_ended_ns;
        uint64_t busy_ns;
        uint64_t idle_ns;
        uint64_t ops;
    } window;
    uint64_t gap_ns = began_ns - window.last_ended_ns;

    window.last_ended_ns = ended_ns;
    window.busy_ns += ended_ns - began_ns;
    window.idle_ns += gap_ns < LONGEST_GAP_NS ? gap_ns : LONGEST_GAP_NS;
    window.ops += ops;

    uint64_t wall_ns = window.busy_ns + window.idle_ns;

    if (wall_ns < WINDOW_NS)
        return;
    is_worth_a_core =
        wall_ns < window.ops * QUICK_LAUNCH_NS ||
        100 * window.busy_ns > wall_ns * (is_worth_a_core ? HAND_BACK_PERCENT : TAKE_OVER_PERCENT);
    window.busy_ns = window.idle_ns = window.ops = 0;
}

bool workload_is_worth_a_core(void)
{
    return atomic_load_explicit(&is_worth_a_core, memory_order_relaxed);
}
