#include "tracker/sightings.h"

#include <string.h>

enum {
    MOST_SETBACKS = 12
};

struct sighting *sightings_find(struct sightings *sightings, uint64_t shape)
{
    struct sighting *set = sightings->sets[shape % SIGHTING_SETS];
    size_t way = 0;

    while (way < SIGHTING_WAYS - 1 && set[way].shape != shape)
        way++;

    struct sighting found = set[way].shape == shape ? set[way] : (struct sighting){.shape = shape};

    memmove(set + 1, set, way * sizeof *set);
    set[0] = found;
    return set;
}

bool sighting_is_warm(const struct sighting *sighting, uint32_t warmup)
{
    return sighting->count >= (uint64_t)warmup << sighting->setbacks;
}

void sighting_note_loss(struct sighting *sighting, bool had_paid)
{
    sighting->count = 0;
    if (had_paid)
        sighting->setbacks = 0;
    else if (sighting->setbacks < MOST_SETBACKS)
        sighting->setbacks++;
}
