#include "util/ancestors.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/decimal.h"

enum {
    MOST_GENERATIONS = 64
};

/* The rest of the first entry of /proc/PID/FILE that starts with `name` and then `mark`, or NULL.
 * The caller frees it. */
static char *read_entry(pid_t pid, const char *file, char ending, const char *name, char mark)
{
    char path[sizeof "/proc/2147483647/environ"];
    size_t length = strlen(name);
    char *entry = NULL;
    char *value = NULL;
    size_t capacity = 0;

    snprintf(path, sizeof path, "/proc/%d/%s", pid, file);

    FILE *stream = fopen(path, "re");

    if (!stream)
        return NULL;
    while (!value && getdelim(&entry, &capacity, ending, stream) > 0)
        if (strncmp(entry, name, length) == 0 && entry[length] == mark)
            value = strdup(entry + length + 1);
    free(entry);
    fclose(stream);
    return value;
}

static bool began_with(pid_t pid, const char *variable)
{
    char *value = read_entry(pid, "environ", '\0', variable, '=');
    bool has_it = value != NULL;

    free(value);
    return has_it;
}

static pid_t parent_of(pid_t pid)
{
    char *value = read_entry(pid, "status", '\n', "PPid:", '\t');
    pid_t parent = (pid_t)decimal_read(value);

    free(value);
    return parent;
}

pid_t ancestors_find_setter(const char *variable)
{
    pid_t pid = getppid();

    for (int i = 0; i < MOST_GENERATIONS && pid > 0; i++, pid = parent_of(pid))
        if (!began_with(pid, variable))
            return pid;
    return 0;
}
