#include "util/ancestors.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/decimal.h"

enum {
    STAT_SIZE = 1024,
    /* Fields of /proc/PID/stat, counted from the end of the name. */
    PARENT_FIELD = 2,
    START_FIELD = 20,
};

static FILE *open_proc(pid_t pid, const char *name)
{
    char path[sizeof "/proc/-2147483648/environ"];

    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return fopen(path, "re");
}

static uint64_t read_field(const char *name_end, int field)
{
    const char *space = name_end;

    for (; space && field > 0; field--)
        space = strchr(space + 1, ' ');
    return space ? decimal_read(space + 1) : 0;
}

bool ancestors_read(pid_t pid, struct ancestor *process)
{
    FILE *file = open_proc(pid, "stat");
    char text[STAT_SIZE];

    if (!file)
        return false;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);

    const char *name_end = strrchr(text, ')');

    if (name_end)
        *process = (struct ancestor){pid, (pid_t)read_field(name_end, PARENT_FIELD),
                                     read_field(name_end, START_FIELD)};
    return name_end != NULL;
}

bool ancestors_began_with(pid_t pid, const char *variable, const char *value)
{
    FILE *file = open_proc(pid, "environ");
    size_t length = strlen(variable);
    char *entry = NULL;
    size_t capacity = 0;
    bool did = false;

    if (!file)
        return false;
    while (!did && getdelim(&entry, &capacity, '\0', file) > 0)
        did = strncmp(entry, variable, length) == 0 && entry[length] == '=' &&
              (!value || strcmp(entry + length + 1, value) == 0);
    free(entry);
    fclose(file);
    return did;
}

pid_t ancestors_find_setter(const char *variable)
{
    struct ancestor process = {.parent = getppid()};

    for (int i = 0; i < MOST_GENERATIONS && process.parent > 0; i++) {
        if (!ancestors_began_with(process.parent, variable, NULL))
            return process.parent;
        if (!ancestors_read(process.parent, &process))
            break;
    }
    return 0;
}
