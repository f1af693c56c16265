/* Linked into a test build of the library, where it makes the library's own calls fail. The
 * program's calls, also those that the library forwards, are left alone.
 *
 *   FAULT=SITE:FIRST:PERIOD:CODE  fails call number FIRST, from 1, and each PERIODth after it
 *
 * A site is a function of driver.h, pthread_create, atexit, or a place that allocates, such as
 * malloc@1f3a. At exit, standard error gets "site SITE CALLS FAILURES" for each. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shim/state/driver.h"

enum {
    MOST_SITES = 512,
    NAME_SIZE = 64
};

struct site {
    const char *function;
    uintptr_t place;
    char name[NAME_SIZE];
    unsigned long calls, failures;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct site sites[MOST_SITES];

static struct {
    char site[NAME_SIZE];
    unsigned long first, period;
    CUresult code;
} fault;

__attribute__((constructor)) static void read_fault(void)
{
    const char *text = getenv("FAULT");
    char *rest = text ? strchr(text, ':') : NULL;
    if (!rest)
        return;
    snprintf(fault.site, sizeof fault.site, "%.*s", (int)(rest - text), text);
    fault.first = strtoul(rest + 1, &rest, 10);
    fault.period = strtoul(rest + 1, &rest, 10);
    fault.code = (CUresult)strtoul(rest + 1, NULL, 10);
}

/* It runs after the library's own destructor, which has no priority. */
__attribute__((destructor(101))) static void print_sites(void)
{
    pthread_mutex_lock(&lock);
    for (const struct site *site = sites; site->function; site++)
        fprintf(stderr, "site %s %lu %lu\n", site->name, site->calls, site->failures);
    pthread_mutex_unlock(&lock);
}

static struct site *find_site(const char *function, uintptr_t place)
{
    struct site *site = sites;
    while (site->function && (site->place != place || strcmp(site->function, function) != 0))
        if (++site == sites + MOST_SITES - 1)
            abort();
    if (!site->function) {
        *site = (struct site){.function = function, .place = place};
        snprintf(site->name, sizeof site->name, place ? "%s@%lx" : "%s", function, place);
    }
    return site;
}

static bool is_due(unsigned long call)
{
    return call == fault.first ||
           (call > fault.first && fault.period && (call - fault.first) % fault.period == 0);
}

static bool must_fail(const char *function, uintptr_t place)
{
    pthread_mutex_lock(&lock);
    struct site *site = find_site(function, place);
    bool fails = is_due(++site->calls) && strcmp(site->name, fault.site) == 0;
    site->failures += fails;
    pthread_mutex_unlock(&lock);
    return fails;
}

/* The library's load address. Counted from it, a place is what `addr2line` takes. */
extern const char __ehdr_start[];

/* The linker's --wrap sends the library's calls of NAME to __wrap_NAME. */
#define WRAP_ALLOCATOR(type, name, parameters, arguments)                                        \
    __typeof__(name) __real_##name, __wrap_##name;                                               \
    type __wrap_##name parameters                                                                \
    {                                                                                            \
        if (!must_fail(#name, (uintptr_t)__builtin_return_address(0) - (uintptr_t)__ehdr_start)) \
            return __real_##name arguments;                                                      \
        errno = ENOMEM;                                                                          \
        return NULL;                                                                             \
    }

WRAP_ALLOCATOR(void *, malloc, (size_t size), (size))
WRAP_ALLOCATOR(void *, calloc, (size_t count, size_t size), (count, size))
WRAP_ALLOCATOR(void *, realloc, (void *old, size_t size), (old, size))
WRAP_ALLOCATOR(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WRAP_ALLOCATOR(char *, strdup, (const char *text), (text))

__typeof__(pthread_create) __real_pthread_create, __wrap_pthread_create;
__typeof__(atexit) __real_atexit, __wrap_atexit;
__typeof__(driver_resolve) __real_driver_resolve, __wrap_driver_resolve;

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument)
{
    return must_fail("pthread_create", 0)
               ? EAGAIN
               : __real_pthread_create(thread, attributes, run, argument);
}

int __wrap_atexit(void (*handler)(void))
{
    return must_fail("atexit", 0) ? -1 : __real_atexit(handler);
}

/* Every parameter of these functions is passed as a word, and none has more than eleven. */
#define WORDS(type) \
    type a, type b, type c, type d, type e, type f, type g, type h, type i, type j, type k
typedef CUresult any_function(WORDS(long));

#define DEFINE_STAND_IN(function)                                               \
    static _Atomic(any_function *) real_##function;                             \
    static CUresult stand_in_##function(WORDS(long))                            \
    {                                                                           \
        return must_fail(#function, 0) ? fault.code : real_##function(WORDS()); \
    }
DRIVER_FUNCTIONS(DEFINE_STAND_IN)
DRIVER_OPTIONAL_FUNCTIONS(DEFINE_STAND_IN)

/* Each site is listed even if it is never called, so that the test can tell. */
#define INSTALL_STAND_IN(function)                                          \
    real_##function = (any_function *)(void *)found->function;              \
    found->function = real_##function ? (void *)stand_in_##function : NULL; \
    find_site(#function, 0);

bool __wrap_driver_resolve(struct driver *found, void *(*look_up)(const char *symbol))
{
    bool is_complete = __real_driver_resolve(found, look_up);
    pthread_mutex_lock(&lock);
    DRIVER_FUNCTIONS(INSTALL_STAND_IN)
    DRIVER_OPTIONAL_FUNCTIONS(INSTALL_STAND_IN)
    pthread_mutex_unlock(&lock);
    return is_complete;
}
