#include "util/readable.h"

#include <errno.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Steps of this size visit every page, whatever the size of the machine's. */
enum {
    SMALLEST_PAGE = 4096
};

/* Linux reads this call's signal set before it rejects the invalid operation. Unlike
 * process_vm_readv(), it is allowed in every sandbox. */
static bool page_is_readable(uintptr_t page)
{
    return syscall(SYS_rt_sigprocmask, -1, page, NULL, sizeof(uint64_t)) == 0 || errno != EFAULT;
}

bool memory_is_readable(const void *start, size_t size)
{
    int saved_errno = errno;
    uintptr_t first = (uintptr_t)start;
    bool is_readable = first >= SMALLEST_PAGE && size <= UINTPTR_MAX - first;

    for (uintptr_t page = first & -SMALLEST_PAGE; is_readable && page < first + size;
         page += SMALLEST_PAGE)
        is_readable = page_is_readable(page);
    errno = saved_errno;
    return is_readable;
}
