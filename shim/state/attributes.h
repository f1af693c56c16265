/* The launch attributes that can be held, in a form that compares with memcmp. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    MAX_ATTRIBUTES = 7
};

struct attributes {
    uint16_t present; /* one bit for each CUlaunchAttributeID */
    uint8_t cluster[3];
    uint8_t preferred_cluster[3];
    uint8_t cluster_policy;
    uint8_t sync_domain;
    uint8_t default_domain;
    uint8_t remote_domain;
    uint8_t carveout; /* only ever added by cgshim: see configs.h */
    uint8_t unused[3];
};

/* Returns false if the launch has an attribute that cannot be held. */
bool attributes_read(struct attributes *attributes, const CUlaunchAttribute *list, unsigned count);

/* Returns how many it wrote. */
unsigned attributes_write(const struct attributes *attributes,
                          CUlaunchAttribute list[MAX_ATTRIBUTES]);

static inline bool attributes_have(const struct attributes *attributes, CUlaunchAttributeID id)
{
    return attributes->present >> id & 1;
}
