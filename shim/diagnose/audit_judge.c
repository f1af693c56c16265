#include "shim/diagnose/audit_judge.h"

#include "shim/diagnose/host_memory.h"
#include "shim/state/python.h"
#include "shim/state/registry.h"
#include "tracker/memory/blocks.h"

/* Nobody reports the free of pageable memory. All that shows is that it has gone, or changed. */
static enum soundness judge_pageable(const struct audit_pointer *pointer,
                                     struct judgement *judgement)
{
    uint64_t digest = pointer->meaning.pageable_digest;
    bool is_gone =
        host_memory_probe(pointer->address, pointer->source_bytes, &digest) == HOST_UNMAPPED;

    *judgement = (struct judgement){
        .certainty = is_gone ? STALE_CERTAINLY : STALE_POSSIBLY,
        .is_pageable = true,
        .then = {.base = pointer->address, .size = pointer->source_bytes},
    };
    return is_gone || digest != pointer->meaning.pageable_digest ? POINTER_STALE
                                                                 : POINTER_UNSETTLED;
}

/* An allocator hands an address out again by chance. It is no chance where the program names the
 * address, or names the memory by its handle. */
static bool is_restored(const struct audit_target *then, const struct allocation *now)
{
    if (now->kind != then->kind || now->generation == then->generation)
        return false;
    if (now->kind == ALLOCATION_IMPORTED)
        return now->handle == then->handle && now->base == then->base;
    return now->kind == ALLOCATION_MAPPED || now->kind == ALLOCATION_REGISTERED;
}

static struct allocation recall(const struct allocations *table, const struct audit_target *target,
                                uint64_t address)
{
    const struct allocation *known = blocks_recall(table, address, target->generation);

    return known ? *known
                 : (struct allocation){.base = target->base,
                                       .size = target->size,
                                       .generation = target->generation,
                                       .kind = target->kind,
                                       .pool = target->pool};
}

/* A block of a graph's pool whose free has been forgotten gets the benefit of the doubt. */
static bool has_lost_block(const struct allocations *table, const struct audit_pointer *pointer)
{
    if (pointer->meaning.block.generation == 0)
        return false;
    const struct allocation *block =
        blocks_recall(table, pointer->address, pointer->meaning.block.generation);

    if (!block)
        return !pointer->meaning.in_graph_pool;
    return !block->live && !block->is_split && !allocation_is_scratch(block);
}

/* A narrow member and its padding can make any address, but hardly ever a block's first. That takes
 * a whole word that was left on the stack. */
static enum certainty certainty_of(const struct audit_pointer *pointer)
{
    const struct audit_meaning *meaning = &pointer->meaning;
    bool may_be_padding = pointer->address != meaning->block.base || meaning->may_be_leftover;

    if (pointer->is_sure)
        return STALE_CERTAINLY;
    return meaning->block.generation != 0 && may_be_padding ? STALE_POSSIBLY : STALE_LIKELY;
}

/* For a freed block whose memory its pool still has. */
static enum soundness weigh_block(const struct audit_meaning *meaning, struct judgement *judgement)
{
    const struct allocation *now = &judgement->now;
    bool is_given_away = now->live && now->allocated.capture == 0;

    /* Without Python's frames, the graphs of torch.compile cannot be told from the others. */
    if (meaning->block.pool == POOL_PYTORCH && python_support() != PYTHON_READABLE &&
        python_support() != PYTHON_ABSENT)
        judgement->certainty = STALE_POSSIBLY;
    if (!meaning->is_from_capture)
        return POINTER_STALE;
    /* The graph itself fills this block, so it only harms whoever else has the memory. */
    if (meaning->in_graph_pool || !is_given_away)
        judgement->certainty = STALE_POSSIBLY;
    if (!meaning->in_graph_pool && now->live &&
        now->allocated.capture == judgement->then.allocated.capture && !is_given_away)
        return POINTER_UNSETTLED;
    return POINTER_STALE;
}

static enum soundness judge_locked(const struct allocations *table, struct audit_pointer *pointer,
                                   struct judgement *judgement)
{
    struct audit_meaning *meaning = &pointer->meaning;
    const struct allocation *parent = allocations_find_live(table, pointer->address);

    if (parent && is_restored(&meaning->allocation, parent)) {
        meaning->allocation = audit_target_of(parent);
        registry_watch(pointer->address, 0);
    }
    bool has_parent = parent && parent->generation == meaning->allocation.generation;
    bool is_lost = has_lost_block(table, pointer);

    if (has_parent && !is_lost)
        return POINTER_SOUND;
    const struct allocation *owner = blocks_find(table, parent, pointer->address);

    *judgement = (struct judgement){
        .certainty = certainty_of(pointer),
        .then = recall(table, is_lost ? &meaning->block : &meaning->allocation, pointer->address),
    };
    if (owner && owner->live)
        judgement->now = *owner;
    else if (parent && !has_parent)
        judgement->now = *parent;
    return has_parent ? weigh_block(meaning, judgement) : POINTER_STALE;
}

enum soundness audit_judge(struct audit_pointer *pointer, struct judgement *judgement)
{
    if (pointer->meaning.is_pageable)
        return judge_pageable(pointer, judgement);

    enum soundness soundness = judge_locked(registry_lock(), pointer, judgement);

    registry_unlock();
    return soundness;
}
