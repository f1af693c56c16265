#include "shim/image/sass.h"

#include "shim/image/sass_tma.h"

enum {
    DRIVER_BANK = 0,
    ADDRESS_BANK = 4,
};

static bool is_grid_id(const struct sass_target *target, const struct constant_operand *operand)
{
    return operand->bank == DRIVER_BANK && !operand->is_indexed &&
           operand->offset < target->grid_id + sizeof(uint64_t) &&
           operand->offset + operand->size > target->grid_id;
}

struct sass_facts sass_scan(const struct sass_target *target, struct bytes code, bool defers)
{
    struct sass_facts facts = {0};
    struct constant_operand operand;
    bool uses_tma = false;

    for (size_t i = 0; i < code.size / sizeof(struct instruction); i++) {
        struct instruction instruction = sass_fetch(code, i);

        uses_tma |= sass_uses_tensor_map(sass_opcode(instruction));
        if (sass_opcode(instruction) == SASS_CALL_ABS)
            facts.traits |= TRAIT_CALLS;
        if (!sass_find_constant(target, instruction, &operand))
            continue;
        facts.reads_addresses |= operand.bank == ADDRESS_BANK;
        if (is_grid_id(target, &operand))
            facts.traits |= TRAIT_GRID_ID;
    }
    if (!uses_tma || !target->params_address)
        return facts;
    if (defers)
        facts.traits |= TRAIT_DEFERRED;
    else if (!sass_tma_is_sound(target, code))
        facts.traits |= TRAIT_TENSOR_MAP;
    return facts;
}
