/* A job's first process is the oldest ancestor that was started with our CGSHIM_STATS or
 * CGSHIM_DUMP. The shell in which the user set the variable is not one: /proc shows the environment
 * that a process began with. */
#include "shim/report/job.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/ancestors.h"
#include "util/clock.h"

static bool began_with_ours(pid_t pid, const char *variable)
{
    const char *ours = getenv(variable);

    return ours && *ours && ancestors_began_with(pid, variable, ours);
}

static bool names_our_files(pid_t pid)
{
    return began_with_ours(pid, "CGSHIM_STATS") || began_with_ours(pid, "CGSHIM_DUMP");
}

void job_identify(char id[static JOB_ID_SIZE])
{
    struct ancestor first = {.pid = getpid(), .start = clock_ns()};

    ancestors_read(first.pid, &first);
    for (int i = 0; i < MOST_GENERATIONS && names_our_files(first.parent); i++)
        if (!ancestors_read(first.parent, &first))
            break;
    snprintf(id, JOB_ID_SIZE, "%d-%" PRIu64, first.pid, first.start);
}
