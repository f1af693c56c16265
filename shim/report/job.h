/* The job that this process is part of: the processes that were told to write the same files. */
#pragma once

enum {
    JOB_ID_SIZE = 48
};

/* The same text in every process of a job on this host, and another in each run of it. */
void job_identify(char id[static JOB_ID_SIZE]);
