/* A kernel's arguments: from the program's two forms into one buffer, and back. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

#include "tracker/kernel.h"

/* Finds the buffer in an `extra` list. Returns false unless the list is just that. */
bool args_read_extra(void **extra, const void **buffer, uint32_t *size);

/* Copies each argument to its offset, and zeroes the gaps. Returns false if one is missing. */
bool args_pack(const struct kernel *kernel, void **params, unsigned char *packed);

/* The same for either form. `packed` has room for KERNEL_MAX_ARGS_SIZE bytes. Returns their size,
 * or -1 if they are malformed. */
int args_pack_either(const struct kernel *kernel, void **params, void **extra, void *packed);

/* Packed arguments in the form that the driver takes. It points into itself. */
struct driver_args {
    void **params;
    void **extra;
    void *list[5];
    size_t size;
};

void args_as_extra(struct driver_args *args, const unsigned char *packed, uint32_t size);

/* `pointers` has room for each of the kernel's parameters. */
void args_as_params(struct driver_args *args, const unsigned char *packed,
                    const struct kernel *kernel, void **pointers);
