/* Starts a program, waits for it with a time-out, and reads what it wrote. */
#include "tests/behaviour/run.h"

#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    DEFAULT_TIMEOUT_S = 60,
    POLL_US = 1000
};

struct environment {
    char *settings[1024];
    size_t count;
};

static void require(bool condition, const char *what)
{
    if (!condition) {
        perror(what);
        abort();
    }
}

char *format(const char *pattern, ...)
{
    va_list arguments;
    char *text;
    va_start(arguments, pattern);
    require(vasprintf(&text, pattern, arguments) >= 0, "vasprintf");
    va_end(arguments);
    return text;
}

char *build_path(const char *relative)
{
    char self[PATH_MAX] = {0};
    if (*relative == '/')
        return format("%s", relative);
    require(readlink("/proc/self/exe", self, sizeof self - 1) > 0, "/proc/self/exe");
    return format("%s/%s", dirname(dirname(dirname(self))), relative);
}

/* Takes over `setting`, which replaces any earlier one of its name. */
static void put(struct environment *environment, char *setting)
{
    size_t name = strcspn(setting, "=") + 1;
    size_t i = 0;
    while (i < environment->count && strncmp(environment->settings[i], setting, name) != 0)
        i++;
    require(i + 1 < sizeof environment->settings / sizeof(char *), "environment");
    free(environment->settings[i]);
    environment->settings[i] = setting;
    environment->count += i == environment->count;
}

static void put_build_path(struct environment *environment, const char *name, const char *relative)
{
    char *path = build_path(relative);
    put(environment, format("%s=%s", name, path));
    free(path);
}

/* Adds to the caller's options for a sanitizer. */
static void put_option(struct environment *environment, const char *name, const char *option)
{
    const char *others = getenv(name);
    put(environment, format("%s=%s:%s", name, others ? others : "", option));
}

static void put_each(struct environment *environment, const char *list)
{
    while (list && *(list += strspn(list, " "))) {
        int length = (int)strcspn(list, " ");
        put(environment, format("%.*s", length, list));
        list += length;
    }
}

static void prepare(struct environment *environment, const struct command *command,
                    const char *scratch)
{
    for (char **setting = environ; *setting; setting++)
        if (strncmp(*setting, "CGSHIM_", 7) != 0 && strncmp(*setting, "SIM_", 4) != 0)
            put(environment, format("%s", *setting));
    put_option(environment, "TSAN_OPTIONS", "atexit_sleep_ms=0");
    if (!command->on_gpu) {
        put_build_path(environment, "LD_LIBRARY_PATH", SIM_DIRECTORY);
        put(environment, format("SIM_CALLS=%s/calls", scratch));
    }
    if (command->with_library) {
        put_build_path(environment, "LD_PRELOAD", LIBRARY);
        put(environment, format("CGSHIM_STATS=%s/stats%%p", scratch));
        put_option(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
    }
    if (command->with_dump)
        put(environment, format("CGSHIM_DUMP=%s/dump%%p", scratch));
    put_each(environment, command->environment);
}

static void redirect(posix_spawn_file_actions_t *actions, int descriptor, char *path)
{
    posix_spawn_file_actions_addopen(actions, descriptor, path, O_WRONLY | O_CREAT | O_APPEND,
                                     0600);
    free(path);
}

static pid_t start(const struct command *command, const char *scratch)
{
    char *argv[2 + sizeof command->arguments / sizeof(char *)] = {build_path(command->program)};
    memcpy(argv + 1, command->arguments, sizeof command->arguments);
    struct environment environment = {0};
    prepare(&environment, command, scratch);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    redirect(&actions, STDOUT_FILENO, format("%s/out", scratch));
    redirect(&actions, STDERR_FILENO, format("%s/err", scratch));
    posix_spawnattr_t own_group;
    posix_spawnattr_init(&own_group);
    posix_spawnattr_setflags(&own_group, POSIX_SPAWN_SETPGROUP);

    pid_t pid;
    require(posix_spawn(&pid, argv[0], &actions, &own_group, argv, environment.settings) == 0,
            argv[0]);
    posix_spawnattr_destroy(&own_group);
    posix_spawn_file_actions_destroy(&actions);
    for (size_t i = 0; i < environment.count; i++)
        free(environment.settings[i]);
    free(argv[0]);
    return pid;
}

static int wait_for(pid_t pid, int timeout_s)
{
    int status;
    for (time_t end = time(NULL) + timeout_s; time(NULL) <= end; usleep(POLL_US))
        if (waitpid(pid, &status, WNOHANG) == pid)
            return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    kill(-pid, SIGKILL);
    waitpid(pid, &status, 0);
    return RUN_TIMED_OUT;
}

/* Takes over `path`. */
static char *read_text(char *path)
{
    FILE *file = fopen(path, "re");
    char *text = NULL;
    size_t capacity = 0;
    bool has_text = file && getdelim(&text, &capacity, '\0', file) > 0;
    if (file)
        fclose(file);
    free(path);
    if (has_text)
        return text;
    free(text);
    return strdup("");
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

struct run run_command(struct command command)
{
    char scratch[] = "/tmp/cgshim-test-XXXXXX";
    require(mkdtemp(scratch), scratch);
    pid_t pid = start(&command, scratch);
    struct run run;
    run.status = wait_for(pid, command.timeout_s ? command.timeout_s : DEFAULT_TIMEOUT_S);
    run.out = read_text(format("%s/out", scratch));
    run.err = read_text(format("%s/err", scratch));
    run.stats = read_text(format("%s/stats%d", scratch, pid));
    run.dump = read_text(format("%s/dump%d", scratch, pid));
    run.calls = read_text(format("%s/calls", scratch));
    nftw(scratch, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    return run;
}

void run_free(struct run *run)
{
    free(run->out);
    free(run->err);
    free(run->stats);
    free(run->dump);
    free(run->calls);
}
