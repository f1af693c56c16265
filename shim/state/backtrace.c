/* Each distinct call stack is named once and kept, under a hash of its frames. */
#include "shim/state/backtrace.h"

#include <errno.h>
#include <execinfo.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "shim/locks.h"
#include "shim/report/knobs.h"
#include "util/forks.h"
#include "util/hash.h"
#include "util/inlining.h"
#include "util/table.h"

enum {
    MAX_NATIVE_FRAMES = 28,
    MAX_STACKS = 1 << 15,
    RECENT_STACKS = 8192,
    MAX_WRITTEN = 12, /* of the user's Python frames, and as many of the libraries' */
    FRAME_TEXT_SIZE = 160,
    THREAD_NAME_SIZE = 16,
};

struct backtrace {
    uint64_t key;
    UT_hash_handle hh;
    const struct backtrace *caller; /* in a backward pass, the stack of the thread that began it */
    uint32_t count;
    const struct frame *frames[]; /* Python's and then the native ones, each innermost first */
};

struct raw_stack {
    const struct backtrace *caller;
    uint32_t python_count;
    uint32_t native_count;
    struct python_frame python[PYTHON_MAX_FRAMES];
    void *native[MAX_NATIVE_FRAMES];
};

static struct mutex lock = MUTEX(LOCK_BACKTRACES);
static struct backtrace *stacks;

/* PyTorch runs a backward pass on threads that have no Python frames. Its caller allocates the
 * first gradient just before, so the latest stack of any other thread stands in. */
static _Atomic(const struct backtrace *) latest_python_stack;

static bool is_autograd_thread(void)
{
    static const char PREFIX[] = "pt_autograd";
    static _Thread_local char name[THREAD_NAME_SIZE];

    if (!name[0])
        prctl(PR_GET_NAME, name);
    return strncmp(name, PREFIX, sizeof PREFIX - 1) == 0;
}

static void read_stack(struct raw_stack *raw)
{
    raw->python_count = python_read_frames(raw->python);
    raw->caller = raw->python_count == 0 && is_autograd_thread() ? latest_python_stack : NULL;
    raw->native_count = 0;
    if (knobs.backtrace || (knobs.dump && python_support() <= PYTHON_LOADED_LATER)) {
        /* The unwinder takes the loader's lock. */
        forks_block();
        raw->native_count = (uint32_t)backtrace(raw->native, MAX_NATIVE_FRAMES);
        forks_allow();
    }
}

static uint64_t hash_all_but_python(const struct raw_stack *raw)
{
    return hash_bytes((uintptr_t)raw->caller, raw->native, raw->native_count * sizeof *raw->native);
}

static uint64_t key_of(const struct raw_stack *raw)
{
    uint64_t key = hash_all_but_python(raw);

    for (uint32_t i = 0; i < raw->python_count; i++)
        key = hash_mix(key, python_frame_key(raw->python[i]));
    return key;
}

static void add_native_frames(struct backtrace *stack, const struct raw_stack *raw)
{
    const struct frame *ours = raw->native_count ? frames_native(&stacks) : NULL;
    uint32_t first = stack->count;

    for (uint32_t i = 0; ours && i < raw->native_count; i++) {
        const struct frame *frame = frames_native(raw->native[i]);

        /* The program's part of the stack begins after our last frame. */
        if (frame && strcmp(frame->file, ours->file) == 0)
            stack->count = first;
        else if (frame)
            stack->frames[stack->count++] = frame;
    }
}

static struct backtrace *name_stack(const struct raw_stack *raw, uint64_t key)
{
    struct backtrace *stack =
        calloc(1, sizeof *stack + (raw->python_count + raw->native_count) * sizeof(struct frame *));

    if (!stack)
        return NULL;
    stack->key = key;
    stack->caller = raw->caller;
    for (uint32_t i = 0; i < raw->python_count; i++) {
        const struct frame *frame = frames_python(raw->python[i]);

        /* With a frame left out, its caller would pass for the line. */
        if (!frame)
            break;
        /* The interpreter has frames of its own, which have no lines. */
        if (frame->line != 0)
            stack->frames[stack->count++] = frame;
    }
    add_native_frames(stack, raw);
    return stack;
}

static struct backtrace *keep(struct backtrace *stack)
{
    if (!stack)
        return NULL;
    mutex_lock(&lock);
    HASH_ADD(hh, stacks, key, sizeof stack->key, stack);
    bool added = TABLE_ADDED(stack);
    mutex_unlock(&lock);

    if (added)
        return stack;
    free(stack);
    return NULL;
}

SLOW_PATH static const struct backtrace *find_or_name(const struct raw_stack *raw)
{
    uint64_t key = key_of(raw);
    struct backtrace *stack;

    mutex_lock(&lock);
    HASH_FIND(hh, stacks, &key, sizeof key, stack);
    bool is_full = HASH_COUNT(stacks) >= MAX_STACKS;
    mutex_unlock(&lock);

    return stack || is_full ? stack : keep(name_stack(raw, key));
}

/* The latest stack for each slot spares the key, the lock, and the walk through the table's chains.
 * The check covers the pointer too, so a slot that two threads have half written matches nothing.
 */
static const struct backtrace *intern(const struct raw_stack *raw)
{
    static struct recent {
        _Atomic(const struct backtrace *) stack;
        _Atomic uint64_t check;
    } recent[RECENT_STACKS];
    uint64_t tag =
        hash_mix(hash_all_but_python(raw), python_frames_tag(raw->python, raw->python_count));
    struct recent *slot = &recent[tag % RECENT_STACKS];
    const struct backtrace *stack = slot->stack;

    if (stack && slot->check == (tag ^ (uintptr_t)stack))
        return stack;
    slot->stack = stack = find_or_name(raw);
    slot->check = tag ^ (uintptr_t)stack;
    return stack;
}

SLOW_PATH const struct backtrace *backtrace_here(void)
{
    int saved_errno = errno;
    struct raw_stack raw;

    read_stack(&raw);

    const struct backtrace *stack =
        raw.python_count || raw.native_count || raw.caller ? intern(&raw) : NULL;

    if (raw.python_count && !is_autograd_thread())
        atomic_store_explicit(&latest_python_stack, stack, memory_order_release);
    errno = saved_errno;
    return stack;
}

static const struct backtrace *python_part(const struct backtrace *stack)
{
    return stack && stack->caller ? stack->caller : stack;
}

const struct frame *backtrace_line(const struct backtrace *stack)
{
    stack = python_part(stack);
    if (!stack || stack->count == 0 || stack->frames[0]->address)
        return NULL;
    for (uint32_t i = 0; i < stack->count && !stack->frames[i]->address; i++) {
        if (!stack->frames[i]->is_library)
            return stack->frames[i];
    }
    return stack->frames[0];
}

static void write_frame(struct json *json, const struct frame *frame)
{
    json_open_object(json, NULL);
    json_string(json, frame->address ? "object" : "file", frame->file);
    if (frame->address)
        json_address(json, "address", frame->address);
    else
        json_number(json, "line", frame->line);
    json_string(json, "function", frame->function);
    if (frame->is_library)
        json_bool(json, "library", true);
    json_close_object(json);
}

static void write_frames(struct json *json, const struct backtrace *stack)
{
    const struct backtrace *python = python_part(stack);
    uint32_t written[2] = {0};

    json_open_array(json, "frames");
    for (uint32_t i = 0; i < python->count && !python->frames[i]->address; i++) {
        if (written[python->frames[i]->is_library]++ < MAX_WRITTEN)
            write_frame(json, python->frames[i]);
    }
    for (uint32_t i = 0; i < stack->count; i++) {
        if (stack->frames[i]->address)
            write_frame(json, stack->frames[i]);
    }
    json_close_array(json);
}

static void write_native_text(struct json *json, const struct backtrace *stack)
{
    char text[FRAME_TEXT_SIZE];

    json_open_array(json, "backtrace");
    for (uint32_t i = 0; i < stack->count; i++) {
        const struct frame *frame = stack->frames[i];

        if (!frame->address)
            continue;
        (void)snprintf(text, sizeof text, "%.50s+0x%" PRIx64 "%s%.80s", basename(frame->file),
                       frame->address, frame->function[0] ? " " : "", frame->function);
        json_string(json, NULL, text);
    }
    json_close_array(json);
}

void backtrace_write(struct json *json, const struct backtrace *stack)
{
    if (!stack)
        return;
    write_frames(json, stack);
    if (stack->caller)
        json_bool(json, "in_backward", true);
    if (knobs.backtrace)
        write_native_text(json, stack);
}
