/* The images that the program has loaded, by the handles of their modules and libraries.
 *
 * An image that the program may free is read during its load. One that it has promised to keep is
 * read when a kernel of it is first considered for a graph, and on a thread of its own unless it is
 * small: PyTorch's unpack to hundreds of megabytes. Any thread may call these. */
#pragma once

#include <cuda.h>

#include "shim/image/image.h"

struct image;

/* These go round the driver's call. `image` may be NULL, and `owner` is NULL if the load has
 * failed. `context` is a module's, or else NULL. */
struct image *images_begin_load(const void *data, bool is_preserved);
void images_end_load(struct image *image, const void *owner, CUcontext context);

/* Once the driver has loaded it. */
void images_add_file(const void *owner, CUcontext context, const char *path);

/* `handle` is a module or a kernel of the library that `known` belongs to. */
void images_add_alias(const void *handle, CUcontext context, const void *known);

/* Before the driver unloads it. It waits for a read that is under way. */
void images_remove(const void *owner);
void images_remove_context(CUcontext context);

struct code_facts {
    unsigned traits;
    const char *why_unreadable; /* completes "its image " */
};

/* Returns false while the image is still being read. */
bool images_find(const void *handle, const char *kernel_name, struct code_facts *facts);

/* If that image is large and that kernel still unread, the thread begins on it. */
void images_read_ahead(const void *handle, const char *kernel_name);
