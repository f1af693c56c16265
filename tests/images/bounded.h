/* Scans an image of known size, for which any byte beyond it is unreadable. */
#pragma once

#include "shim/image/image.h"

static struct bytes bounds;

static inline bool is_within_bounds(const void *start, size_t size)
{
    struct bytes part;

    return bytes_slice(bounds, (uintptr_t)start - (uintptr_t)bounds.data, size, &part);
}

static inline enum image_error scan_bounded(struct bytes image, unsigned target,
                                            struct traits *traits)
{
    bounds = image;
    return image_scan(&(struct image_reader){{target}, is_within_bounds}, image.data, traits);
}
