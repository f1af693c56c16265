#include "shim/hooks/libraries/relocation.h"

#include <string.h>

bool relocation_find_sites(struct relocation *relocation, const struct operands *operands,
                           const uint64_t *words, size_t count)
{
    relocation->site_count = 0;
    relocation->recorded = *operands;
    memset(relocation->seen_changes, 0, sizeof relocation->seen_changes);
    for (size_t word = 0; word < count; word++) {
        for (size_t operand = 0; operand < operands->count; operand++) {
            if (words[word] != operands->addresses[operand])
                continue;
            if (relocation->site_count == MAX_SITES)
                return false;
            relocation->sites[relocation->site_count].word = (uint16_t)word;
            relocation->sites[relocation->site_count++].operand = (uint16_t)operand;
        }
    }
    return true;
}

void relocation_apply(const struct relocation *relocation, const struct operands *operands,
                      uint64_t *words)
{
    for (uint32_t i = 0; i < relocation->site_count; i++)
        words[relocation->sites[i].word] = operands->addresses[relocation->sites[i].operand];
}

/* A bit for each power of two that divides it. A test of alignment that has one answer for two
 * addresses has it for every alignment between theirs, so those need no match of their own. */
static uint64_t alignments_of(uint64_t address)
{
    return address ^ (address - 1);
}

/* The bits that differ. Distances count because allocators hand out neighbours: until two operands
 * have moved apart, the end of one can pass for the start of the other. */
static size_t list_changes(const struct operands *recorded, const struct operands *operands,
                           uint64_t changes[MAX_CHANGES])
{
    const uint64_t *then = recorded->addresses;
    const uint64_t *now = operands->addresses;
    size_t count = 0;

    for (size_t i = 0; i < operands->count; i++) {
        changes[count++] = then[i] ^ now[i];
        changes[count++] = alignments_of(then[i]) ^ alignments_of(now[i]);
        for (size_t other = 0; other < i; other++)
            changes[count++] = (then[i] - then[other]) ^ (now[i] - now[other]);
    }
    return count;
}

void relocation_note_match(struct relocation *relocation, const struct operands *operands)
{
    uint64_t changes[MAX_CHANGES];
    size_t count = list_changes(&relocation->recorded, operands, changes);

    for (size_t i = 0; i < count; i++)
        relocation->seen_changes[i] |= changes[i];
}

bool relocation_covers(const struct relocation *relocation, const struct operands *operands)
{
    uint64_t changes[MAX_CHANGES];
    size_t count = list_changes(&relocation->recorded, operands, changes);
    uint64_t unseen = 0;

    for (size_t i = 0; i < count; i++)
        unseen |= changes[i] & ~relocation->seen_changes[i];
    return unseen == 0;
}
