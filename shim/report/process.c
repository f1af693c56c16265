/* Who is reporting. */
#include "shim/report/process.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shim/report/knobs.h"
#include "util/ranks.h"

struct process process;

void process_identify(void)
{
    if (gethostname(process.host, sizeof process.host) != 0)
        snprintf(process.host, sizeof process.host, "unknown");
    snprintf(process.rank, sizeof process.rank, "%s", ranks_own(getenv));
    if (knobs.stats || knobs.dump)
        job_identify(process.job);
}

void process_write_json(struct json *json)
{
    json_number(json, "pid", (uint64_t)getpid());
    json_string(json, "host", process.host);
    json_string(json, "rank", process.rank[0] ? process.rank : NULL);
    json_string(json, "program", program_invocation_short_name);
    json_string(json, "job", process.job);
}

bool process_is_sibling_named_in(const char *text)
{
    char job[sizeof "\"job\": \"\"" + JOB_ID_SIZE];
    char pid[sizeof "\"pid\": -2147483648,"];

    snprintf(job, sizeof job, "\"job\": \"%s\"", process.job);
    snprintf(pid, sizeof pid, "\"pid\": %d,", getpid());
    return strstr(text, job) && !strstr(text, pid);
}
