/* An AVL tree of address ranges that do not overlap. The caller owns the nodes. */
#pragma once

#include <stdint.h>

struct range {
    uint64_t start;
    uint64_t end; /* exclusive */
    struct range *child[2];
    int height; /* 0 while it is in no tree */
};

void ranges_insert(struct range **root, struct range *range);
void ranges_remove(struct range **root, struct range *range);

/* The lowest range that overlaps [start, end), or NULL. */
struct range *ranges_first_overlap(struct range *root, uint64_t start, uint64_t end);
