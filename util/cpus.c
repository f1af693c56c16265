#include "util/cpus.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "util/ancestors.h"
#include "util/decimal.h"
#include "util/ranks.h"

enum {
    CORES_PER_THREAD = 2,
    MOST_CPUS = 8192, /* that Linux can be built for */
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

/* 0 if it is not known. */
static uint64_t count_allowed(pid_t pid)
{
    cpu_set_t allowed[MOST_CPUS / CPU_SETSIZE];

    if (sched_getaffinity(pid, sizeof allowed, allowed) != 0)
        return 0;
    return (uint64_t)CPU_COUNT_S(sizeof allowed, allowed);
}

/* A launcher deals out the cores that it has itself. If it binds no rank, each inherits them all,
 * and if it binds several to one socket, they share that. Either way a rank has an even share of
 * the launcher's, and no more than its own mask allows. */
uint64_t cpus_of_this_rank(void)
{
    struct local_ranks ranks = ranks_on_this_node();
    pid_t launcher = ranks.count > 1 ? ancestors_find_setter(ranks.variable) : 0;
    uint64_t own = count_allowed(0);
    uint64_t dealt = launcher ? count_allowed(launcher) : 0;

    return MIN(own, MAX(own, dealt) / ranks.count);
}

bool cpus_can_spare(unsigned threads)
{
    int saved_errno = errno;
    uint64_t needed = (uint64_t)threads * CORES_PER_THREAD;
    bool can = cpus_of_this_rank() >= needed && quota_allows(needed * ranks_on_this_node().count);

    errno = saved_errno;
    return can;
}
