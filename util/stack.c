#include "util/stack.h"

#include <alloca.h>
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#include "util/inlining.h"

enum {
    SPARE_BYTES = 64 << 10, /* for the guard, and for a signal handler */
};

static _Thread_local struct {
    void *lowest;
    size_t size; /* 0 if the bounds cannot be had */
    bool is_asked;
} stack;

SLOW_PATH static void ask_bounds(void)
{
    int saved_errno = errno;
    pthread_attr_t attributes;

    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &stack.lowest, &stack.size);
        pthread_attr_destroy(&attributes);
    }
    stack.is_asked = true;
    errno = saved_errno;
}

/* At least `stack.size` for an address outside the stack. */
static uintptr_t offset_of(const void *address)
{
    if (!stack.is_asked)
        ask_bounds();
    return (uintptr_t)address - (uintptr_t)stack.lowest;
}

bool stack_holds(const void *start, size_t size)
{
    uintptr_t offset = offset_of(start);

    return offset_of(__builtin_frame_address(0)) <= offset && offset < stack.size &&
           size <= stack.size - offset;
}

__attribute__((noinline, no_sanitize("address"))) static void clear(size_t size)
{
    explicit_bzero(alloca(size), size);
}

SLOW_PATH void stack_clear_below(size_t size)
{
    uintptr_t room = offset_of(__builtin_frame_address(0));

    if (room < stack.size && room > SPARE_BYTES)
        clear(MIN(size, room - SPARE_BYTES));
}
