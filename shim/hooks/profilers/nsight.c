/* They start and stop recording from outside the process, so all of its life counts. */
#include "shim/hooks/profilers/nsight.h"

#include <stdlib.h>

#include "shim/hooks/profilers/recordings.h"
#include "shim/state/bypass.h"

static const struct {
    const char *variable;
    const char *name;
} tools[] = {
    {"NSYS_PROFILING_SESSION_ID", "Nsight Systems"},
    {"NV_NSIGHT_INJECTION_TRANSPORT_TYPE", "Nsight Compute"},
    {"NV_NSIGHT_INJECTION_PORT_BASE", "Nsight Compute"},
};

void nsight_check(void)
{
    for (size_t i = 0; i < sizeof tools / sizeof *tools; i++) {
        const char *value = getenv(tools[i].variable);

        if (value && *value && recordings_matter()) {
            bypass_begin(REASON_PROFILER);
            recordings_announce(tools[i].name);
            return;
        }
    }
}
