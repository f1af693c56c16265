/* Decodes machine code (SASS) from Turing on, in which every instruction has 128 bits. */
#pragma once

#include "shim/image/bytes.h"

/* The driver passes what it knows of a launch in constant bank 0, at these offsets. */
struct sass_target {
    unsigned architecture;
    uint16_t grid_id;
    uint16_t params_address; /* the generic address of the arguments; 0 where there is no TMA */
    uint16_t bank_address;   /* that of the whole bank, which cuBLAS starts from; 0 if not known */
};

/* NULL for an architecture that the tests have not seen. */
const struct sass_target *sass_find_target(unsigned architecture);

struct instruction {
    uint64_t low, high;
};

/* The low nine bits of an instruction. The next three say what kind its operands are. */
enum opcode {
    SASS_MOV = 0x002,
    SASS_SEL = 0x007,
    SASS_IADD3 = 0x010,
    SASS_LEA = 0x011,
    SASS_LOP3 = 0x012,
    SASS_IMAD = 0x024,
    SASS_IMAD_WIDE = 0x025,
    SASS_IADD = 0x035,
    SASS_VIADD = 0x036,
    SASS_UNIFORM = 0x080, /* added to one of the above, it works on uniform registers */
    SASS_UIADD3_64 = 0x097,
    SASS_ULDC = 0x0b9,
    SASS_R2UR = 0x0ca,
    SASS_FIRST_CONVERSION = 0x100,
    SASS_LAST_CONVERSION = 0x113,
    SASS_CALL_ABS = 0x143,
    SASS_CALL_REL = 0x144,
    SASS_BRA = 0x147,
    SASS_BRX = 0x149,
    SASS_EXIT = 0x14d,
    SASS_RET = 0x150,
    SASS_BRXU = 0x158,
    SASS_LD = 0x180,
    SASS_LDC = 0x182,
    SASS_LDL = 0x183,
    SASS_LDS = 0x184,
    SASS_STL = 0x187,
    SASS_LDCU = 0x1ac,
    SASS_UTMALDG = 0x1b4,
    SASS_UTMASTG = 0x1b5,
    SASS_UTMAREDG = 0x1b6,
    SASS_UTMACCTL = 0x1b9,
};

static inline struct instruction sass_fetch(struct bytes code, size_t index)
{
    struct instruction instruction;

    memcpy(&instruction, code.data + index * sizeof instruction, sizeof instruction);
    return instruction;
}

/* A field that lies within one half. */
static inline uint32_t sass_field(struct instruction instruction, unsigned first, unsigned width)
{
    uint64_t half = first < 64 ? instruction.low : instruction.high;

    return (uint32_t)(half >> first % 64 & ((UINT64_C(1) << width) - 1));
}

static inline unsigned sass_opcode(struct instruction instruction)
{
    return sass_field(instruction, 0, 9);
}

/* In bytes, of a load or a store. */
static inline unsigned sass_access_size(struct instruction instruction)
{
    static const uint8_t sizes[] = {1, 1, 2, 2, 4, 8, 16, 16};

    return sizes[sass_field(instruction, 73, 3)];
}

static inline bool sass_uses_tensor_map(unsigned opcode)
{
    return opcode == SASS_UTMALDG || opcode == SASS_UTMASTG || opcode == SASS_UTMAREDG;
}

struct constant_operand {
    unsigned bank;
    unsigned offset;
    unsigned size;
    bool is_indexed; /* a register is added to the offset */
};

/* Returns false if the instruction reads no constant bank. */
bool sass_find_constant(const struct sass_target *target, struct instruction instruction,
                        struct constant_operand *operand);
