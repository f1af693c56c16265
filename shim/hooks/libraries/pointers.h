/* What the pointers of a library call lead to. */
#pragma once

#include "shim/hooks/libraries/relocation.h"

enum pointer_kind {
    POINTER_UNKNOWN, /* pageable memory, or nothing */
    POINTER_HOST_VISIBLE,
    POINTER_DEVICE,
    POINTER_OTHER_CONTEXT,
};

enum pointer_kind pointers_classify(uint64_t pointer, const void *context);

enum own_memory {
    OWN_PLAIN, /* or none */
    OWN_STREAM_ORDERED,
    OWN_HOST_VISIBLE,
};

/* Memory that a call's work points into, and neither its key nor its operands do, is the library's
 * own. Returns the last of these kinds that there is. Both sizes are in bytes. */
enum own_memory pointers_find_own_memory(const uint64_t *key, size_t key_size,
                                         const struct operands *operands, const void *work,
                                         size_t work_size);
