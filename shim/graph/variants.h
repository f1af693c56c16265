/* Tells apart the places where one batch shape occurs, such as a model's identical layers.
 *
 * Each place has arguments of its own, so with one graph for all, every node is patched every
 * time. A batch's marks, one digest of the arguments per node, find the graph that is most like
 * it, and show when a set of arguments recurs often enough to earn a variant. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    MAX_VARIANTS = 32
};

struct variants;

/* Returns NULL if there is no memory. Release it with free(). */
struct variants *variants_create(uint32_t nodes);

/* Where to write the marks of the batch in hand. */
uint16_t *variants_marks(struct variants *variants);

/* Among the slots whose bits are set in `usable`, the one to patch for the batch in hand. */
unsigned variants_choose(const struct variants *variants, uint32_t usable);

/* The graph in `slot` now holds the arguments of the batch in hand. */
void variants_assign(struct variants *variants, unsigned slot);

/* Whether a variant for the batch in hand would have saved most of these patches `times` times. */
bool variants_would_pay(struct variants *variants, uint32_t patched, uint32_t times);

static inline bool variants_could_pay(uint32_t nodes, uint32_t patched)
{
    return patched >= 4 && patched >= nodes / 4;
}
