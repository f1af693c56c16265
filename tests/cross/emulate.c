/* A preload for tests that run under qemu-user, so that the programs they start run under it too.
 *
 * The kernel would do that through binfmt_misc, but that takes privileges and changes the whole
 * machine. EMULATOR is a static program, so it ignores the LD_PRELOAD that is meant for its guest.
 */
#include <dlfcn.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EMULATOR "/usr/bin/qemu-aarch64-static"
#define SELF "libemulate.so"
#define PRELOAD "LD_PRELOAD="

enum {
    MAX_WORDS = 256
};

struct emulation {
    const char *words[MAX_WORDS];
    char program[PATH_MAX];
    char preload[2 * PATH_MAX];
};

/* The new program gets this library after its own preloads. */
static void add_self(struct emulation *emulation, char *const envp[])
{
    while (*envp && strncmp(*envp, PRELOAD, strlen(PRELOAD)) != 0)
        envp++;
    snprintf(emulation->preload, sizeof emulation->preload, "%s:" SELF, *envp ? *envp : PRELOAD);
}

static char **emulate(struct emulation *emulation, const char *path, char *const argv[],
                      char *const envp[])
{
    /* To the emulator, /proc/self/exe would be the emulator. */
    const char *program = realpath(path, emulation->program) ? emulation->program : path;
    const char *front[] = {EMULATOR, "-E", emulation->preload, "-0", *argv++, program};
    size_t count = sizeof front / sizeof *front;

    add_self(emulation, envp);
    memcpy(emulation->words, front, sizeof front);
    while ((emulation->words[count++] = *argv++))
        if (count == MAX_WORDS)
            abort();
    return (char **)emulation->words;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int execve(const char *path, char *const argv[], char *const envp[])
{
    __typeof__(execve) *next = dlsym(RTLD_NEXT, "execve");
    struct emulation emulation;

    return next(EMULATOR, emulate(&emulation, path, argv, envp), envp);
}

int execl(const char *path, const char *name, ...)
{
    char *argv[MAX_WORDS] = {(char *)name};
    va_list rest;

    va_start(rest, name);
    for (size_t i = 1; i < MAX_WORDS - 1 && argv[i - 1]; i++)
        argv[i] = va_arg(rest, char *);
    va_end(rest);
    return execve(path, argv, environ);
}

int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const argv[], char *const envp[])
{
    __typeof__(posix_spawn) *next = dlsym(RTLD_NEXT, "posix_spawn");
    struct emulation emulation;

    return next(pid, EMULATOR, actions, attributes, emulate(&emulation, path, argv, envp), envp);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
