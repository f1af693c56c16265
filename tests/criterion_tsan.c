/* Lets Criterion's runner work under ThreadSanitizer.
 *
 * The runner shares memory with each test at a random fixed address, which it first probes with
 * mincore. ThreadSanitizer has taken nearly all of the range that it draws from, so both calls are
 * moved into a part that is left to the program. */
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static void *moved(void *address)
{
    const uintptr_t drawn_from = 0x200000000000;
    const uintptr_t drawn_until = 0x600000000000;
    const uintptr_t free_from = 0x550000000000;
    const uintptr_t free_bytes = 0x1000000000;
    uintptr_t asked = (uintptr_t)address;

    if (asked < drawn_from || asked >= drawn_until)
        return address;
    return (void *)(free_from + asked % free_bytes);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
int mincore(void *address, size_t length, unsigned char *residence)
{
    return (int)syscall(SYS_mincore, moved(address), length, residence);
}

void *mmap64(void *address, size_t length, int protection, int flags, int file, off64_t offset)
{
    if (flags == (MAP_SHARED | MAP_FIXED))
        address = moved(address);
    return (void *)syscall(SYS_mmap, address, length, protection, flags, file, offset);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
