#include "util/forks.h"

#include <pthread.h>

#include "util/spin.h"

/* Either side may hold a lock of the program's that the other needs, so neither waits for ever. */
#define PATIENCE_NS (UINT64_C(2) * NS_PER_S)

/* Each side announces itself and then looks for the other, so at least one of them waits. That
 * orders a store before a load, which needs sequential consistency. */
static atomic_uint blockers;
static atomic_uint forkers;

static _Thread_local unsigned depth;
static _Thread_local bool is_forking;

/* A signal handler may fork from inside a section. */
static unsigned own_blockers(void)
{
    return depth > 0;
}

static void before_fork(void)
{
    uint64_t end = clock_ns() + PATIENCE_NS;

    is_forking = true;
    forkers++;
    for (unsigned attempts = 0; blockers > own_blockers() && clock_ns() < end;)
        spin_back_off(&attempts);
}

static void in_parent(void)
{
    forkers--;
    is_forking = false;
}

static void in_child(void)
{
    blockers = own_blockers();
    forkers = 0;
    is_forking = false;
}

static void add_handlers(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}

/* At load if possible, since a fork that is under way misses new handlers. */
__attribute__((constructor)) static void add_handlers_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, add_handlers);
}

void forks_block(void)
{
    if (depth++ > 0)
        return;
    add_handlers_once();

    uint64_t end = clock_ns() + PATIENCE_NS;
    unsigned attempts = 0;

    for (blockers++; forkers > 0 && !is_forking && clock_ns() < end; blockers++) {
        blockers--;
        spin_back_off(&attempts);
    }
}

void forks_allow(void)
{
    if (--depth == 0)
        blockers--;
}
