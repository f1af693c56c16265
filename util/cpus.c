#include "util/cpus.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "util/decimal.h"
#include "util/ranks.h"

enum {
    CORES_PER_THREAD = 2,
    TEXT_SIZE = 4096
};

static bool read_text(const char *directory, const char *name, char text[TEXT_SIZE])
{
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s", directory, name);
    int file = length < (int)sizeof path ? open(path, O_RDONLY | O_CLOEXEC) : -1;

    if (file < 0)
        return false;

    ssize_t size = read(file, text, TEXT_SIZE - 1);

    close(file);
    text[size > 0 ? size : 0] = '\0';
    return size > 0;
}

static bool group_allows(const char *directory, uint64_t cores)
{
    char text[TEXT_SIZE];
    uint64_t quota = 0;
    uint64_t period = 0;

    if (read_text(directory, "cpu.max", text) && strchr(text, ' ')) {
        quota = decimal_read(text);
        period = decimal_read(strchr(text, ' ') + 1);
    } else if (read_text(directory, "cpu.cfs_quota_us", text)) {
        quota = decimal_read(text);
        period = read_text(directory, "cpu.cfs_period_us", text) ? decimal_read(text) : 0;
    }
    return quota == 0 || quota >= cores * period;
}

/* A quota on any group above ours binds us too. */
static bool hierarchy_allows(const char *mount, const char *group, uint64_t cores)
{
    char directory[PATH_MAX];
    char *end;

    snprintf(directory, sizeof directory, "%s%.*s", mount, (int)strcspn(group, "\n"), group);
    while (group_allows(directory, cores)) {
        end = strrchr(directory + strlen(mount), '/');
        if (!end)
            return true;
        *end = '\0';
    }
    return false;
}

static bool quota_allows(uint64_t cores)
{
    static const struct {
        const char *label; /* in /proc/self/cgroup */
        const char *mount;
    } hierarchies[] = {
        {"0::", "/sys/fs/cgroup"},
        {":cpu,cpuacct:", "/sys/fs/cgroup/cpu"},
        {":cpu:", "/sys/fs/cgroup/cpu"},
    };
    char groups[TEXT_SIZE];

    if (!read_text("/proc/self", "cgroup", groups))
        return true;
    for (size_t i = 0; i < sizeof hierarchies / sizeof *hierarchies; i++) {
        const char *line = strstr(groups, hierarchies[i].label);

        if (line &&
            !hierarchy_allows(hierarchies[i].mount, line + strlen(hierarchies[i].label), cores))
            return false;
    }
    return true;
}

bool cpus_can_spare(unsigned threads)
{
    cpu_set_t allowed;
    uint64_t needed = ranks_on_this_node() * threads * CORES_PER_THREAD;

    /* The call fails on a machine with more processors than the set has bits. */
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0 &&
        (uint64_t)CPU_COUNT(&allowed) < needed)
        return false;
    return quota_allows(needed);
}
