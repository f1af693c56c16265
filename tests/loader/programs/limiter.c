/* A preload that must see every launch, as a site's GPU limiter must. It prints how many it saw.
 * It is built twice: to hook by an export, and with BY_DLSYM to hook dlsym. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static __typeof__(cuLaunchKernel) *next_launch;
static int launches_seen;

static CUresult count_launch(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                             unsigned block_x, unsigned block_y, unsigned block_z,
                             unsigned shared_bytes, CUstream stream, void **arguments, void **extra)
{
    if (!next_launch)
        next_launch = dlsym(RTLD_NEXT, "cuLaunchKernel");
    launches_seen++;
    return next_launch(kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
                       stream, arguments, extra);
}

#ifdef BY_DLSYM
void *dlsym(void *handle, const char *name)
{
    __typeof__(dlsym) *libc_dlsym = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
    void *found = libc_dlsym(handle, name);

    if (!found || strcmp(name, "cuLaunchKernel") != 0)
        return found;
    next_launch = found;
    return count_launch;
}
#else
extern __typeof__(cuLaunchKernel) cuLaunchKernel __attribute__((alias("count_launch")));
#endif

__attribute__((destructor)) static void report(void)
{
    printf("the limiter saw %d launches\n", launches_seen);
}
