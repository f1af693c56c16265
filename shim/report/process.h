/* Who is reporting: this process's host, rank and name. */
#pragma once

#include <limits.h>

#include "shim/report/json.h"

struct process {
    char host[HOST_NAME_MAX + 1];
    char rank[24]; /* as the job's launcher gave it, or empty */
};

/* Constant once process_identify() has returned. */
extern struct process process;

void process_identify(void);

/* Writes the fields "pid", "host", "rank" and "program". */
void process_write_json(struct json *json);
