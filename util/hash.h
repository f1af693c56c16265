/* A quick, non-cryptographic hash. Wherever results depend on it, a match is confirmed. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ (hash >> 32);
}

static inline uint64_t hash_bytes(uint64_t hash, const void *data, size_t size)
{
    const unsigned char *bytes = data;
    uint64_t word = 0;

    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = hash_mix(hash, word);
    }
    for (word = 1; size > 0; size--)
        word = word << 8 | *bytes++;
    return hash_mix(hash, word);
}

/* For long keys. Four hashes grow side by side, so that no multiplication waits for the last. */
static inline uint64_t hash_long_key(const uint64_t *words, size_t count)
{
    uint64_t lanes[4] = {0};
    size_t at = 0;

    for (; at + 4 <= count; at += 4) {
        lanes[0] = hash_mix(lanes[0], words[at]);
        lanes[1] = hash_mix(lanes[1], words[at + 1]);
        lanes[2] = hash_mix(lanes[2], words[at + 2]);
        lanes[3] = hash_mix(lanes[3], words[at + 3]);
    }

    uint64_t hash =
        hash_mix(hash_mix(hash_mix(hash_mix(count, lanes[0]), lanes[1]), lanes[2]), lanes[3]);

    for (; at < count; at++)
        hash = hash_mix(hash, words[at]);
    return hash;
}

/* Weaker and several times quicker: a sum in which each word has another odd weight. As in
 * Fletcher's checksum, adding up the running sums makes the weights with no multiplication. */
static inline uint16_t hash_digest(const void *data, size_t size)
{
    typedef uint64_t pair __attribute__((vector_size(2 * sizeof(uint64_t))));

    const unsigned char *bytes = data;
    pair words[2];
    pair sums[2] = {{0}};
    pair totals = {0};

    for (; size >= sizeof words; size -= sizeof words, bytes += sizeof words) {
        memcpy(words, bytes, sizeof words);
        sums[0] += words[0];
        sums[1] += words[1];
        totals += sums[0] + sums[1];
    }

    uint64_t sum =
        8 * (totals[0] + totals[1]) + sums[0][0] + 3 * sums[0][1] + 5 * sums[1][0] + 7 * sums[1][1];

    return (uint16_t)(hash_bytes(sum, bytes, size) >> 48);
}
