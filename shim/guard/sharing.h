/* Memory that the host, a peer or another process may read while kernels run.
 *
 * In a stream, a kernel's writes reach such readers before the next kernel starts. Between the
 * nodes of a graph they only reach the GPU itself, so a later kernel's flag can overtake them. Any
 * thread may call these. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A larger copy is taken for data, and is not searched for pointers. */
enum {
    SHARING_LARGEST_UPLOAD = 16 << 10
};

/* The range is shared, or holds a pointer to memory that is. It stays so until it is freed. */
void sharing_add(uint64_t base, uint64_t size, const void *context);

/* The same for the whole allocation that holds `address`. */
void sharing_add_allocation(uint64_t address);

/* `bytes` of readable host memory have been copied to the device. */
void sharing_note_upload(uint64_t to, const void *from, size_t bytes);

/* Removes the ranges that start in this one. */
void sharing_remove(uint64_t base, uint64_t size);
void sharing_remove_context(const void *context);

/* Pointers to a peer's memory are usually kept on the device, where we cannot see them. So from
 * here on any kernel may write shared memory. `cause` is for the log. */
void sharing_extend_to_all(const char *cause);
bool sharing_extends_to_all(void);

/* Whether any aligned word of `data` points into a shared range. */
bool sharing_is_reached_from(const void *data, size_t size);
