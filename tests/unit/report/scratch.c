/* A directory for one test to work in. */
#include "tests/unit/report/scratch.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "shim/report/knob_loader.h"

static char directory[] = "/tmp/cgshim-test-XXXXXX";
static int real_stderr;

static void redirect_stderr(int descriptor)
{
    cr_assert_eq(dup2(descriptor, STDERR_FILENO), STDERR_FILENO);
    close(descriptor);
}

void scratch_enter(void)
{
    cr_assert_not_null(mkdtemp(directory));
    cr_assert_eq(chdir(directory), 0);
    clearenv();
    real_stderr = dup(STDERR_FILENO);
    redirect_stderr(open("stderr", O_WRONLY | O_CREAT, 0600));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

void scratch_leave(void)
{
    redirect_stderr(real_stderr);
    nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

void load_knobs_from(const char *const *pairs)
{
    for (; *pairs; pairs += 2) {
        char name[64];

        snprintf(name, sizeof name, "CGSHIM_%s", pairs[0]);
        setenv(name, pairs[1], 1);
    }
    knobs_load();
}

const char *text_of(const char *path)
{
    static char text[2 << 20];
    FILE *file = fopen(path, "re");

    cr_assert_not_null(file, "there is no %s", path);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return text;
}

const char *logged(void)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/stderr", directory);
    return text_of(path);
}

size_t occurrences(const char *text, const char *part)
{
    size_t length = strlen(part);
    size_t count = 0;

    for (; *text; text++)
        count += *text == *part && strncmp(text, part, length) == 0;
    return count;
}

void limit_file_size(size_t bytes)
{
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, bytes}), 0);
}
