#include "shim/hooks/profilers/recordings.h"

#include "shim/interpose/role.h"
#include "shim/report/log.h"
#include "shim/state/bypass.h"
#include "shim/state/context.h"
#include "shim/submit/flush.h"

/* One that finds no slot never ends. */
enum {
    MAX_RECORDINGS = 64
};

/* Each key here stands for one bypass. There is no lock, since a profiler may call from inside any
 * driver call, ours included. Threads that race may add a key twice, and then its end takes both.
 */
static _Atomic uint64_t keys[MAX_RECORDINGS];

bool recordings_matter(void)
{
    return !knobs.profiled && knobs.mode != MODE_OFF && knobs.mode != MODE_OBSERVE;
}

static void stand_aside(void)
{
    static struct flush_cause cause = {.name = "profiler"};

    /* The role is not settled here, which would call the driver: this may be inside cuInit. */
    if (process_current_role == ROLE_ACTIVE && !context_is_borrowed) {
        flush_begin_bypass(REASON_PROFILER);
        flush(&cause, ALL_STREAMS);
    } else {
        bypass_begin(REASON_PROFILER);
    }
}

bool recordings_begin(uint64_t key)
{
    for (int i = 0; i < MAX_RECORDINGS; i++)
        if (keys[i] == key)
            return false;
    stand_aside();
    for (int i = 0; i < MAX_RECORDINGS; i++)
        if (atomic_compare_exchange_strong(&keys[i], &(uint64_t){0}, key))
            break;
    return true;
}

void recordings_end(uint64_t key, uint64_t mask)
{
    for (int i = 0; i < MAX_RECORDINGS; i++) {
        uint64_t found = keys[i];

        if (found && ((found ^ key) & mask) == 0 &&
            atomic_compare_exchange_strong(&keys[i], &found, 0))
            bypass_end(REASON_PROFILER);
    }
}

void recordings_announce(const char *profiler)
{
    static atomic_bool has_announced;

    if (!atomic_exchange(&has_announced, true))
        log_warn("standing aside while %s records, so that it sees the program's own launches; "
                 "CGSHIM_PROFILED=on keeps cgshim at work",
                 profiler);
}
