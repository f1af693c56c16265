/* A job's first process is the oldest ancestor that was started with our CGSHIM_STATS or
 * CGSHIM_DUMP. The shell in which the user set the variable is not one: /proc shows the environment
 * that a process began with. */
#include "shim/report/job.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/decimal.h"

enum {
    MOST_GENERATIONS = 64,
    STAT_SIZE = 1024,
    /* Fields of /proc/PID/stat, counted from the end of the name. */
    PARENT_FIELD = 2,
    START_FIELD = 20,
};

struct ancestor {
    uint64_t pid;
    uint64_t parent;
    uint64_t start; /* tells it from an earlier process with its id */
};

static FILE *open_proc(uint64_t pid, const char *name)
{
    char path[sizeof "/proc/18446744073709551615/environ"];

    snprintf(path, sizeof path, "/proc/%" PRIu64 "/%s", pid, name);
    return fopen(path, "re");
}

static uint64_t read_field(const char *name_end, int field)
{
    const char *space = name_end;

    for (; space && field > 0; field--)
        space = strchr(space + 1, ' ');
    return space ? decimal_read(space + 1) : 0;
}

/* Leaves `process` alone if /proc does not say. */
static bool read_process(uint64_t pid, struct ancestor *process)
{
    FILE *file = open_proc(pid, "stat");
    char text[STAT_SIZE];

    if (!file)
        return false;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);

    const char *name_end = strrchr(text, ')');

    if (name_end)
        *process = (struct ancestor){pid, read_field(name_end, PARENT_FIELD),
                                     read_field(name_end, START_FIELD)};
    return name_end != NULL;
}

static bool sets_as_ours(const char *entry, const char *name)
{
    const char *ours = getenv(name);
    size_t length = strlen(name);

    return ours && *ours && strncmp(entry, name, length) == 0 && entry[length] == '=' &&
           strcmp(entry + length + 1, ours) == 0;
}

static bool names_our_files(uint64_t pid)
{
    FILE *file = open_proc(pid, "environ");
    char *entry = NULL;
    size_t capacity = 0;
    bool does = false;

    if (!file)
        return false;
    while (!does && getdelim(&entry, &capacity, '\0', file) > 0)
        does = sets_as_ours(entry, "CGSHIM_STATS") || sets_as_ours(entry, "CGSHIM_DUMP");
    free(entry);
    fclose(file);
    return does;
}

void job_identify(char id[static JOB_ID_SIZE])
{
    struct ancestor first = {.pid = (uint64_t)getpid(), .start = clock_ns()};

    read_process(first.pid, &first);
    for (int i = 0; i < MOST_GENERATIONS && names_our_files(first.parent); i++)
        if (!read_process(first.parent, &first))
            break;
    snprintf(id, JOB_ID_SIZE, "%" PRIu64 "-%" PRIu64, first.pid, first.start);
}
