/* The counters behind CGSHIM_STATS. Any thread may call these; none takes a lock. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum reason {
#define REASON(id, ...) REASON_##id,
#include "shim/report/reasons.def"
#undef REASON
    REASON_COUNT,
};

/* No reason to send it directly. */
#define REASON_NONE REASON_COUNT

/* The states of the policy, which says for each operation how it is sent. */
enum submit_mode {
    SUBMIT_FORWARD,        /* at once, on the caller's thread */
    SUBMIT_GRAPHS,         /* in batches, from the worker if it may send */
    SUBMIT_CALLER_GRAPHS,  /* in the same batches, on the caller's thread */
    SUBMIT_GENERIC_GRAPHS, /* in graphs whose nodes are patched to any kernel */
    SUBMIT_DIRECT,         /* one by one, from the worker */
    SUBMIT_MODES,
};

enum counter {
    COUNTER_GRAPHS_BUILT,
    COUNTER_GRAPHS_EVICTED,
    COUNTER_GRAPH_LAUNCHES,
    COUNTER_GRAPH_NODES, /* summed over the launches of graphs */
    COUNTER_PATCHED,
    COUNTER_REALIGNED,
    COUNTER_STATIC_MISMATCHES,
    COUNTER_STALE_POINTERS,
    COUNTER_RELOCATED_CALLS,
    COUNTER_COUNT,
};

/* What became of a call to cuBLAS or cuDNN: it was skipped, or else why it was made. */
enum library_outcome {
    LIBRARY_SKIPPED,
    LIBRARY_NEW,         /* it has not been seen often enough */
    LIBRARY_CHECK,       /* to compare it with its recording */
    LIBRARY_OTHER_WORK,  /* it does more than launch, set and copy on the device, or nothing */
    LIBRARY_HOST_RESULT, /* it returns a value to the host */
    LIBRARY_FAILED,
    LIBRARY_VARIES,     /* its work differs from one time to the next */
    LIBRARY_DESCRIPTOR, /* an argument cannot be put in a key */
    LIBRARY_MEMORY,
    LIBRARY_BYPASS,      /* nothing is being held */
    LIBRARY_UNSUPPORTED, /* nothing of its library is skipped */
    LIBRARY_NO_REPEAT,   /* so few calls repeat that it was not looked up */
    LIBRARY_OUTCOMES,
};

/* One cause of flushes, usually a driver call. It must outlive the process's last flush. */
struct flush_cause {
    const char *name;
    _Atomic uint64_t count;
    struct flush_cause *next; /* in the list of causes seen so far */
};

extern const char *const reason_keys[REASON_COUNT];

/* Nobody is going to read them, so they need not be kept. Call it before any other thread counts.
 */
void counters_stop(void);

void counters_add_direct(enum reason reason, uint32_t launches);
void counters_add_replayed(uint32_t launches);
void counters_add_choice(enum submit_mode mode, uint32_t launches);
void counters_add_flush(struct flush_cause *cause);
void counters_add_library_call(enum library_outcome outcome);
void counters_add(enum counter counter, uint64_t amount);
void counters_note_cache_bytes(uint64_t bytes);

/* Why the process passes everything through; `why` is never freed. The first cause stands. */
void counters_note_pass_through(const char *why);

struct share {
    uint64_t launches;
    uint64_t replayed;
};

/* One reading, whose sums agree even if other threads are still counting. */
struct totals {
    struct share whole;
    struct share steady;
    uint64_t direct[REASON_COUNT];
    uint64_t choices[SUBMIT_MODES];
    uint64_t counters[COUNTER_COUNT];
    uint64_t library_calls[LIBRARY_OUTCOMES];
    uint64_t cache_peak_bytes;
    uint64_t first_replay_us; /* if any launch was replayed */
    const struct flush_cause *flush_causes;
    const char *pass_through;
};

void counters_read(struct totals *totals);

/* For one reader that sleeps while nothing happens: it forgets, reads, and awaits, in a loop. */
void counters_forget_changes(void);
void counters_await_change(void);

/* Wakes that reader for a change that is in no counter. */
void counters_note_change(void);
