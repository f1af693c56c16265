/* Looks at host memory that may not be there. The kernel does the reading, so a bad address is an
 * error and not a signal. */
#pragma once

#include <stdint.h>

enum host_memory {
    HOST_READABLE,
    HOST_UNMAPPED,
    HOST_UNKNOWN, /* a sandbox forbids the call */
};

/* If the memory is readable, `digest` gets a hash of its first bytes. */
enum host_memory host_memory_probe(uint64_t address, uint64_t size, uint64_t *digest);
