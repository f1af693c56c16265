#include "shim/diagnose/leftovers.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    CLEARED_BYTES = 64 << 10,
    SPARE_BYTES = 64 << 10, /* for the guard, and for a signal handler */
};

struct stack_bounds {
    void *lowest;
    size_t size; /* 0 if they cannot be had */
    bool is_asked;
};

/* A coroutine's stack lies outside its thread's, and its size is unknown. */
static bool has_room_below(const void *frame)
{
    static _Thread_local struct stack_bounds stack;
    int saved_errno = errno;
    pthread_attr_t attributes;

    if (!stack.is_asked && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &stack.lowest, &stack.size);
        pthread_attr_destroy(&attributes);
    }
    stack.is_asked = true;
    errno = saved_errno;

    uintptr_t room = (uintptr_t)frame - (uintptr_t)stack.lowest;

    return room < stack.size && room >= CLEARED_BYTES + SPARE_BYTES;
}

__attribute__((noinline, no_sanitize("address"))) static void clear(void)
{
    char unused[CLEARED_BYTES];

    explicit_bzero(unused, sizeof unused);
}

void leftovers_clear(void)
{
    if (has_room_below(__builtin_frame_address(0)))
        clear();
}
