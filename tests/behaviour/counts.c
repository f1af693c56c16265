/* Reads numbers out of a run's stats and call counts. */
#include <stdlib.h>
#include <string.h>

#include "tests/behaviour/run.h"

/* Where the value of this key of the object begins, or NULL. */
static const char *member(const char *object, const char *key, size_t length)
{
    int depth = 0;
    for (const char *at = object; at && *at; at++) {
        depth += (*at == '{') - (*at == '}');
        if (depth == 0)
            break;
        if (depth == 1 && *at == '"' && strncmp(at + 1, key, length) == 0 &&
            strncmp(at + 1 + length, "\":", 2) == 0)
            return at + length + 3 + strspn(at + length + 3, " ");
    }
    return NULL;
}

static const char *find(const char *object, const char *path)
{
    size_t length = strcspn(path, ".");
    for (; path[length]; path += length + 1, length = strcspn(path, "."))
        object = member(object, path, length);
    return member(object, path, length);
}

long run_stat(const struct run *run, const char *path)
{
    const char *value = find(run->stats, path);
    return value ? strtol(value, NULL, 10) : 0;
}

long run_stat_sum(const struct run *run, const char *object)
{
    long sum = 0;
    for (const char *at = find(run->stats, object); at && *at && *at != '}'; at++)
        if (*at == ':')
            sum += strtol(at + 1, NULL, 10);
    return sum;
}

bool run_passed_through(const struct run *run)
{
    const char *why = find(run->stats, "pass_through");
    return why && *why == '"';
}

long run_calls(const struct run *run, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = run->calls; (at = strstr(at, name)); at += length)
        if (at[length] == ' ')
            return strtol(at + length, NULL, 10);
    return 0;
}
