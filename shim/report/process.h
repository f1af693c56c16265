/* Who is reporting: this process's host, rank and name. */
#pragma once

#include <limits.h>

#include "shim/report/job.h"
#include "shim/report/json.h"

struct process {
    char host[HOST_NAME_MAX + 1];
    char rank[24];         /* as the job's launcher gave it, or empty */
    char job[JOB_ID_SIZE]; /* empty unless there is a file to write */
};

/* Constant once process_identify() has returned. */
extern struct process process;

void process_identify(void);

/* Writes the fields "pid", "host", "rank", "program" and "job". */
void process_write_json(struct json *json);

/* Whether `text` has those fields from another process of this job. */
bool process_is_sibling_named_in(const char *text);
