#include "shim/hooks/profilers/cupti.h"

#include <errno.h>
#include <string.h>

#include "shim/hooks/api.h"
#include "shim/hooks/profilers/recordings.h"
#include "shim/interpose/loader.h"
#include "util/objects.h"

/* From CUPTI's headers, which the build does without. */
enum {
    CUPTI_SUCCESS = 0,
    CUPTI_ERROR_NOT_SUPPORTED = 27,
    CUPTI_ACTIVITY_KIND_KERNEL = 3,
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL = 10,
};

/* FUNCTION(name, parameters, arguments, effect, owner, kind). The owner of a recording is a context
 * or a subscriber, or NULL if it is the whole process. */
#define BY_KIND(FUNCTION, name, effect) FUNCTION(name, (int kind), (kind), effect, NULL, kind)
#define BY_CONTEXT(FUNCTION, name, effect) \
    FUNCTION(name, (void *context, int kind), (context, kind), effect, context, kind)
#define BY_SUBSCRIBER(FUNCTION, name, effect)                                                      \
    FUNCTION(name, (void *subscriber, int kind, void *config), (subscriber, kind, config), effect, \
             subscriber, kind)

// clang-format off
#define CUPTI_FUNCTIONS(FUNCTION)                                                             \
    BY_KIND(FUNCTION, cuptiActivityEnable, ENABLES)                                           \
    BY_KIND(FUNCTION, cuptiActivityEnableAndDump, ENABLES)                                    \
    BY_KIND(FUNCTION, cuptiActivityDisable, DISABLES)                                         \
    BY_CONTEXT(FUNCTION, cuptiActivityEnableContext, ENABLES)                                 \
    BY_CONTEXT(FUNCTION, cuptiActivityDisableContext, DISABLES)                               \
    BY_SUBSCRIBER(FUNCTION, cuptiActivityEnable_v2, ENABLES)                                  \
    BY_SUBSCRIBER(FUNCTION, cuptiActivityEnableAndDump_v2, ENABLES)                           \
    BY_SUBSCRIBER(FUNCTION, cuptiActivityDisable_v2, DISABLES)                                \
    FUNCTION(cuptiUnsubscribe, (void *subscriber), (subscriber), UNSUBSCRIBES, subscriber, 0) \
    FUNCTION(cuptiFinalize, (void), (), FINALIZES, NULL, 0)
// clang-format on

enum effect {
    ENABLES,
    DISABLES,
    UNSUBSCRIBES,
    FINALIZES,
};

/* A recording's key is its owner's address, and below that a bit for its kind. */
enum {
    KIND_BITS = 2
};
#define OWNER_MASK (UINT64_MAX << KIND_BITS)

struct cupti_call {
    enum effect effect;
    uint64_t key;
    bool has_begun; /* the recording, in this call */
};

/* The other kinds need no kernel's origin. Some are left on for the life of the process. */
static uint64_t kind_bit(int kind)
{
    if (kind == CUPTI_ACTIVITY_KIND_KERNEL)
        return 1;
    return kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ? 2 : 0;
}

/* Held work is sent before tracing starts, as it would have been without us. */
static struct cupti_call begin_call(enum effect effect, const void *owner, int kind)
{
    struct cupti_call call = {effect, (uintptr_t)owner << KIND_BITS | kind_bit(kind), false};

    call.has_begun = effect == ENABLES && kind_bit(kind) && process_takes_calls() &&
                     recordings_matter() && recordings_begin(call.key);
    return call;
}

static int end_call(struct cupti_call call, int result)
{
    if (result != CUPTI_SUCCESS) {
        if (call.has_begun)
            recordings_end(call.key, UINT64_MAX);
    } else if (call.has_begun) {
        recordings_announce("a profiler");
    } else if (call.effect == DISABLES) {
        recordings_end(call.key, UINT64_MAX);
    } else if (call.effect == UNSUBSCRIBES) {
        recordings_end(call.key, OWNER_MASK);
        /* The functions that name no owner allow only one subscriber, so it was theirs. Some
         * versions of JAX never disable kernels, and this is the only sign that they are done. */
        recordings_end(0, OWNER_MASK);
    } else if (call.effect == FINALIZES) {
        recordings_end(0, 0);
    }
    return result;
}

/* The function that the caller would have been bound to without our export. It is not kept, since
 * these calls are rare and a process may have several versions of CUPTI. */
static void *find_real(const char *name, const void *caller)
{
    int saved_errno = errno;
    char path[PATH_MAX];
    void *real = loader_find(RTLD_NEXT, name);

    /* CUPTI's symbols have versions, so another's copy in the global scope would not have done. */
    if (!real || loader_is_cupti(loader_path_of(real))) {
        void *own = loader_find_in(loader_path_of(caller), name);

        real = own ? own : real;
    }
    /* After a tail call, the return address says nothing of who called. */
    if (!real && objects_find(LOADER_CUPTI, path))
        real = loader_find_in(path, name);
    errno = saved_errno;
    return real;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define DEFINE_ENTRIES(name, parameters, arguments, effect, owner, kind)          \
    static _Atomic(void *) found_##name;                                          \
                                                                                  \
    static int wrap_##name parameters                                             \
    {                                                                             \
        int(*real) parameters = found_##name;                                     \
        struct cupti_call call = begin_call(effect, owner, kind);                 \
                                                                                  \
        return end_call(call, real arguments);                                    \
    }                                                                             \
                                                                                  \
    EXPORT int name parameters;                                                   \
    int name parameters                                                           \
    {                                                                             \
        int(*real) parameters = find_real(#name, __builtin_return_address(0));    \
        struct cupti_call call = begin_call(effect, owner, kind);                 \
                                                                                  \
        return end_call(call, real ? real arguments : CUPTI_ERROR_NOT_SUPPORTED); \
    }
// NOLINTEND(bugprone-macro-parentheses)
CUPTI_FUNCTIONS(DEFINE_ENTRIES)

static const struct cupti_function {
    const char *name;
    api_function wrapper;
    _Atomic(void *) *found; /* by dlsym: what the wrapper calls */
} functions[] = {
#define ROW(name, ...) {#name, (api_function)wrap_##name, &found_##name},
    CUPTI_FUNCTIONS(ROW)};

static const struct cupti_function *find_function(const char *name)
{
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        if (strcmp(functions[i].name, name) == 0)
            return &functions[i];
    return NULL;
}

EARLY bool cupti_is_wrapped(const char *name)
{
    return loader_name_starts_with(name, "cupti") && find_function(name) != NULL;
}

/* A wrapper serves the first copy of CUPTI that is asked. Any other copy goes unwatched. */
void *cupti_wrap(const char *name, void *real)
{
    const struct cupti_function *function = find_function(name);

    atomic_compare_exchange_strong(function->found, &(void *){NULL}, real);
    return *function->found == real ? (void *)function->wrapper : real;
}
