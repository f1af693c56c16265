#include "shim/image/sass_decode.h"

enum {
    ZERO_REGISTER = 0xff,
    /* Later architectures load a constant before they use it. */
    LAST_WITH_CONSTANT_OPERANDS = 90,
};

static const struct sass_target targets[] = {
    {75, 0x30, 0, 0},       {80, 0x30, 0, 0},       {86, 0x30, 0, 0},        {87, 0x30, 0, 0},
    {88, 0x30, 0, 0},       {89, 0x30, 0, 0},       {90, 0x30, 0x198, 0xc0}, {100, 0x140, 0x348, 0},
    {103, 0x140, 0x348, 0}, {110, 0x140, 0x348, 0}, {120, 0x140, 0x348, 0},  {121, 0x140, 0x348, 0},
};

const struct sass_target *sass_find_target(unsigned architecture)
{
    for (size_t i = 0; i < sizeof targets / sizeof *targets; i++)
        if (targets[i].architecture == architecture)
            return &targets[i];
    return NULL;
}

static bool has_constant_operand(struct instruction instruction)
{
    enum {
        THIRD_IS_CONSTANT = 3,
        SECOND_IS_CONSTANT = 5
    };
    unsigned opcode = sass_opcode(instruction);
    unsigned form = sass_field(instruction, 9, 3);

    return (form == SECOND_IS_CONSTANT || form == THIRD_IS_CONSTANT) &&
           (opcode < SASS_UNIFORM ||
            (opcode >= SASS_FIRST_CONVERSION && opcode <= SASS_LAST_CONVERSION));
}

bool sass_find_constant(const struct sass_target *target, struct instruction instruction,
                        struct constant_operand *operand)
{
    bool has_index = sass_field(instruction, 24, 8) != ZERO_REGISTER;
    unsigned bank = sass_field(instruction, 54, 5);
    unsigned offset = sass_field(instruction, 38, 16);

    switch (sass_opcode(instruction)) {
    case SASS_LDC:
        *operand =
            (struct constant_operand){bank, offset, sass_access_size(instruction), has_index};
        return true;
    case SASS_LDCU:
        offset = sass_field(instruction, 37, 17);
        *operand =
            (struct constant_operand){bank, offset, sass_access_size(instruction), has_index};
        return target->architecture > LAST_WITH_CONSTANT_OPERANDS;
    case SASS_ULDC:
        *operand = (struct constant_operand){bank, offset, sass_access_size(instruction), false};
        return target->architecture <= LAST_WITH_CONSTANT_OPERANDS;
    default:
        *operand = (struct constant_operand){bank, offset, sizeof(uint32_t), false};
        return target->architecture <= LAST_WITH_CONSTANT_OPERANDS &&
               has_constant_operand(instruction);
    }
}
