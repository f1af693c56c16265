/* A kernel's arguments: from the program's two forms into one buffer, and back. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

#include "tracker/kernel.h"

/* Finds the buffer in an `extra` list. Returns false unless the list is just that. */
bool args_read_extra(void **extra, const void **buffer, uint32_t *size);

/* Copies each argument to its offset, and zeroes the gaps. Returns false if one is missing. */
bool args_pack(const struct kernel_param *layout, uint32_t count, void **params,
               unsigned char *packed);

/* The same for either form. `packed` has room for KERNEL_MAX_ARGS_SIZE bytes. Returns their size,
 * or -1 if they are malformed. */
int args_pack_either(const struct kernel *kernel, void **params, void **extra, void *packed);

/* A kernel with more is never held. The arguments of most may total no more than 4 KiB. */
enum {
    ARGS_MAX_PARAMS = 1024
};

/* Packed arguments in the form that the driver takes. It points into itself. */
struct driver_args {
    void **params;
    void **extra;
    size_t size;
    void *list[ARGS_MAX_PARAMS];
};

void args_as_extra(struct driver_args *args, const unsigned char *packed, uint32_t size);

void args_as_params(struct driver_args *args, const unsigned char *packed,
                    const struct kernel *kernel);
