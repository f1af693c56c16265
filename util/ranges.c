/* An AVL tree of address ranges that do not overlap. */
#include "util/ranges.h"

#include <stddef.h>

enum {
    LOWER,
    HIGHER
};

/* An AVL tree of this height has more nodes than an address space can hold. */
enum {
    MAX_HEIGHT = 96
};

/* The links that were followed from the root, whose subtrees may need balancing. */
struct descent {
    struct range **links[MAX_HEIGHT];
    int depth;
};

static int height(const struct range *node)
{
    return node ? node->height : 0;
}

static void measure(struct range *node)
{
    int lower = height(node->child[LOWER]);
    int higher = height(node->child[HIGHER]);

    node->height = 1 + (lower > higher ? lower : higher);
}

static struct range *lift_child(struct range *node, int side)
{
    struct range *lifted = node->child[side];

    node->child[side] = lifted->child[!side];
    lifted->child[!side] = node;
    measure(node);
    measure(lifted);
    return lifted;
}

static struct range *balance(struct range *node)
{
    int side = height(node->child[HIGHER]) > height(node->child[LOWER]);
    struct range *taller = node->child[side];

    if (!taller || taller->height - height(node->child[!side]) < 2) {
        measure(node);
        return node;
    }
    if (taller->child[!side] && taller->child[!side]->height > height(taller->child[side]))
        node->child[side] = lift_child(taller, !side);
    return lift_child(node, side);
}

static void balance_upwards(struct descent *descent)
{
    while (descent->depth > 0) {
        struct range **link = descent->links[--descent->depth];
        int before = (*link)->height;

        *link = balance(*link);
        if ((*link)->height == before)
            return;
    }
}

/* Returns the link that holds `range`, or the empty one where it belongs. */
static struct range **descend(struct descent *descent, struct range **link,
                              const struct range *range)
{
    while (*link && *link != range) {
        descent->links[descent->depth++] = link;
        link = &(*link)->child[range->start > (*link)->start];
    }
    return link;
}

void ranges_insert(struct range **root, struct range *range)
{
    struct descent descent;

    descent.depth = 0;
    range->child[LOWER] = range->child[HIGHER] = NULL;
    range->height = 1;
    *descend(&descent, root, range) = range;
    balance_upwards(&descent);
}

static void replace_with_successor(struct descent *descent, struct range **link)
{
    struct range *range = *link;
    struct range **lowest = &range->child[HIGHER];
    int depth = descent->depth;

    descent->links[descent->depth++] = link;
    for (; (*lowest)->child[LOWER]; lowest = &(*lowest)->child[LOWER])
        descent->links[descent->depth++] = lowest;

    struct range *successor = *lowest;

    *lowest = successor->child[HIGHER];
    successor->child[LOWER] = range->child[LOWER];
    successor->child[HIGHER] = range->child[HIGHER];
    successor->height = range->height;
    *link = successor;
    descent->links[depth + 1] = &successor->child[HIGHER];
}

void ranges_remove(struct range **root, struct range *range)
{
    struct descent descent;

    descent.depth = 0;
    struct range **link = descend(&descent, root, range);

    if (!*link)
        return;
    if (range->child[HIGHER])
        replace_with_successor(&descent, link);
    else
        *link = range->child[LOWER];
    range->height = 0;
    balance_upwards(&descent);
}

struct range *ranges_first_overlap(struct range *root, uint64_t start, uint64_t end)
{
    struct range *first = NULL;

    while (root) {
        /* In a large tree, nearly all the time goes in waiting for the next node. */
        __builtin_prefetch(root->child[LOWER]);
        __builtin_prefetch(root->child[HIGHER]);
        if (root->end > start)
            first = root;
        if (start - root->start < root->end - root->start)
            break;
        root = root->child[root->end <= start];
    }
    return first && first->start < end ? first : NULL;
}
