/* A preload that wraps a function of libc's. If RTLD_NEXT started from cgshim, it would find
 * itself. */
#include <dlfcn.h>
#include <unistd.h>

int getpagesize(void)
{
    int (*next)(void) = dlsym(RTLD_NEXT, "getpagesize");

    return next == getpagesize ? -1 : next() + 1;
}
