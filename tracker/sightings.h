/* Counts how often each recent batch shape was seen, in fixed memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    SIGHTING_SETS = 4096,
    SIGHTING_WAYS = 4
};

struct sighting {
    uint64_t shape;
    uint32_t count;
    uint8_t setbacks; /* graphs in a row that were built in vain; each doubles the warm-up */
    bool refused;
};

struct sightings {
    struct sighting sets[SIGHTING_SETS][SIGHTING_WAYS];
};

/* The record of `shape`, made if need be in place of the least recently used one. It is valid
 * until the next call. */
struct sighting *sightings_find(struct sightings *sightings, uint64_t shape);

/* Whether the shape has earned a graph. */
bool sighting_is_warm(const struct sighting *sighting, uint32_t warmup);

/* The shape has lost its last graph, and must warm up again. */
void sighting_note_loss(struct sighting *sighting, bool had_paid);
