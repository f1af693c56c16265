#include "shim/diagnose/host_memory.h"

#include <errno.h>
#include <stdbool.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

#include "util/hash.h"

enum {
    BYTES_HASHED = 256
};

enum host_memory host_memory_probe(uint64_t address, uint64_t size, uint64_t *digest)
{
    int saved_errno = errno;
    unsigned char bytes[BYTES_HASHED];
    struct iovec to = {bytes, MIN(size, sizeof bytes)};
    struct iovec from = {(void *)(uintptr_t)address, to.iov_len};
    ssize_t length = process_vm_readv(getpid(), &to, 1, &from, 1, 0);
    bool is_forbidden = length < 0 && errno != EFAULT;

    errno = saved_errno;
    if (length != (ssize_t)to.iov_len)
        return is_forbidden ? HOST_UNKNOWN : HOST_UNMAPPED;
    *digest = hash_bytes(0, bytes, to.iov_len);
    return HOST_READABLE;
}
