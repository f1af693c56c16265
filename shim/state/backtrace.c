/* Call stacks for CGSHIM_BACKTRACE: each distinct one is named once and kept. */
#include "shim/state/backtrace.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "shim/locks.h"
#include "util/forks.h"
#include "util/names.h"
#include "util/table.h"

enum {
    MAX_FRAMES = 20,
    MAX_STACKS = 1024,
    FRAME_TEXT_SIZE = 160
};

struct backtrace {
    void *addresses[MAX_FRAMES];
    char frames[MAX_FRAMES][FRAME_TEXT_SIZE];
    int frame_count;
    UT_hash_handle hh;
};

static struct mutex lock = MUTEX(LOCK_BACKTRACES);
static struct backtrace *stacks;

/* The offset is from the start of the file's image, which is what addr2line takes. */
static void name_frame(char text[FRAME_TEXT_SIZE], const void *address, const Dl_info *info)
{
    const char *slash = strrchr(info->dli_fname, '/');
    char function[READABLE_NAME_SIZE];

    (void)snprintf(text, FRAME_TEXT_SIZE, "%.50s+0x%" PRIxPTR "%s%.80s",
                   slash ? slash + 1 : info->dli_fname,
                   (uintptr_t)address - (uintptr_t)info->dli_fbase, info->dli_sname ? " " : "",
                   info->dli_sname ? names_readable(info->dli_sname, function) : "");
}

static struct backtrace *name_stack(void *const addresses[MAX_FRAMES])
{
    struct backtrace *stack = calloc(1, sizeof *stack);
    Dl_info ours = {0};
    Dl_info info;

    if (!stack)
        return NULL;
    memcpy(stack->addresses, addresses, sizeof stack->addresses);
    dladdr(&stacks, &ours);
    for (int i = 0; i < MAX_FRAMES && addresses[i]; i++) {
        if (!dladdr(addresses[i], &info) || !info.dli_fname)
            continue;
        /* The program's part of the stack begins after our last frame. */
        if (info.dli_fbase == ours.dli_fbase)
            stack->frame_count = 0;
        else
            name_frame(stack->frames[stack->frame_count++], addresses[i], &info);
    }
    return stack;
}

static struct backtrace *keep(struct backtrace *stack)
{
    if (!stack)
        return NULL;
    mutex_lock(&lock);
    HASH_ADD(hh, stacks, addresses, sizeof stack->addresses, stack);
    bool added = TABLE_ADDED(stack);
    mutex_unlock(&lock);

    if (added)
        return stack;
    free(stack);
    return NULL;
}

const struct backtrace *backtrace_here(void)
{
    void *addresses[MAX_FRAMES] = {0};
    struct backtrace *stack;

    /* The unwinder takes the loader's lock. */
    forks_block();
    backtrace(addresses, MAX_FRAMES);
    forks_allow();
    mutex_lock(&lock);
    HASH_FIND(hh, stacks, addresses, sizeof addresses, stack);
    bool full = HASH_COUNT(stacks) >= MAX_STACKS;
    mutex_unlock(&lock);

    return stack || full ? stack : keep(name_stack(addresses));
}

void backtrace_write(struct json *json, const char *key, const struct backtrace *stack)
{
    json_open_array(json, key);
    for (int i = 0; i < stack->frame_count; i++)
        json_string(json, NULL, stack->frames[i]);
    json_close_array(json);
}
