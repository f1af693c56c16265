/* Playing a recording for other device pointers than it was made with.
 *
 * An operand is an argument that the library documents as a pointer to data on the device. A site
 * is a word of the recording that equals one. That a library only copies its operands to their
 * sites is never assumed. It has to be seen, in real calls that match the relocated recording byte
 * for byte, and what was seen holds only for changes of the same kind: each bit that differs from
 * the recorded call, in an operand's address, in its alignments, or in its distance from another,
 * must have differed in such a call. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_OPERANDS = 12, /* further pointers stay in the key */
    MAX_SITES = 48,
    MAX_CHANGES = 2 * MAX_OPERANDS + MAX_OPERANDS * (MAX_OPERANDS - 1) / 2,
};

/* No two are equal. */
struct operands {
    size_t count;
    uint64_t addresses[MAX_OPERANDS];
};

struct relocation {
    bool is_refused; /* the library does more with its operands, or may */
    uint32_t site_count;
    struct {
        uint16_t word, operand;
    } sites[MAX_SITES];
    struct operands recorded;
    uint64_t seen_changes[MAX_CHANGES];
};

/* Starts afresh from a recording of at most 65,536 words. False if it has too many sites. */
bool relocation_find_sites(struct relocation *relocation, const struct operands *operands,
                           const uint64_t *words, size_t count);

/* In the rest, there are as many operands as were recorded. */
void relocation_apply(const struct relocation *relocation, const struct operands *operands,
                      uint64_t *words);

/* A real call with these operands has matched the recording that was relocated for them. */
void relocation_note_match(struct relocation *relocation, const struct operands *operands);

/* Whether those matches vouch for these operands. */
bool relocation_covers(const struct relocation *relocation, const struct operands *operands);
