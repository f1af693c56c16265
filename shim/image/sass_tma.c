/* A forward data-flow analysis. It sweeps the code in order, carrying an origin for each register
 * and merging those at branch targets, until nothing changes. Only the low word of an address is
 * followed, and only through copies, selections, additions and spills to the stack. */
#include "shim/image/sass_tma.h"

#include "shim/image/origins.h"

enum {
    /* A state has the ordinary registers, the uniform ones, and the first words of the stack. */
    UNIFORM_BASE = 256,
    STACK_BASE = 512,
    REGISTERS = 768,
    STACK_POINTER = 1,
    ALWAYS = 7, /* the predicate */
    MAX_SWEEPS = 64,
    MAX_LABELS = 16384,
};

struct state {
    origin registers[REGISTERS];
};

/* What a predicated instruction wrote, which is sure only for those with the same predicate. */
struct guarded_write {
    unsigned predicate;
    origin value;
    origin merged;
};

struct sass_flow {
    const struct sass_target *target;
    struct bytes code;
    size_t count;
    uint16_t *label_at;   /* for each instruction, an index of `labels`, or 0 */
    struct state *labels; /* the first stands for the targets of all indirect branches */
    bool has_changed;
    struct descriptors descriptors;
    struct guarded_write guarded[REGISTERS];
};

static bool is_reached(const struct state *state)
{
    return state->registers[0] != ORIGIN_NONE;
}

static bool merge_into(struct state *restrict into, const struct state *restrict from)
{
    origin changes = 0;

    for (size_t i = 0; i < REGISTERS; i++) {
        origin merged = origin_merge(into->registers[i], from->registers[i]);

        changes |= merged ^ into->registers[i];
        into->registers[i] = merged;
    }
    return changes != 0;
}

/* The index that a relative branch or call leads to, or `flow->count` for any other instruction. */
static size_t branch_target(const struct sass_flow *flow, struct instruction instruction, size_t at)
{
    unsigned opcode = sass_opcode(instruction);
    int64_t words = ((int64_t)instruction.low >> 34) * 256 + sass_field(instruction, 16, 8);
    size_t target = at + 1 + (size_t)(words / 4);

    return (opcode == SASS_BRA || opcode == SASS_CALL_REL) && target < flow->count ? target
                                                                                   : flow->count;
}

static bool is_indirect_branch(unsigned opcode)
{
    return opcode == SASS_BRX || opcode == SASS_BRXU;
}

static unsigned predicate_of(struct instruction instruction)
{
    return sass_field(instruction, 12, 4);
}

static bool falls_through(struct instruction instruction)
{
    enum {
        PLAIN_FORM = 4
    };
    unsigned opcode = sass_opcode(instruction);

    if (predicate_of(instruction) != ALWAYS || sass_field(instruction, 87, 4) != ALWAYS)
        return true;
    if (opcode == SASS_BRA)
        return sass_field(instruction, 9, 3) != PLAIN_FORM || sass_field(instruction, 32, 2) != 0;
    return opcode != SASS_EXIT && opcode != SASS_RET && !is_indirect_branch(opcode);
}

/* Each of these uses the destination field for something else, or leaves it zero. */
static bool writes_no_register(unsigned opcode)
{
    static const uint16_t opcodes[] = {
        0x004 /* R2P */,        0x00b /* FSETP */,     0x00c /* ISETP */,     0x01c /* PLOP3 */,
        0x02a /* DSETP */,      0x034 /* HSETP2 */,    0x08c /* UISETP */,    0x09c /* UPLOP3 */,
        0x102 /* FCHK */,       0x118 /* NOP */,       0x11a /* DEPBAR */,    0x11d /* BAR */,
        0x12d /* ACQBULK */,    0x12e /* PREEXIT */,   0x185 /* ST */,        0x186 /* STG */,
        0x187 /* STL */,        0x188 /* STS */,       0x18e /* RED */,       0x18f /* CCTL */,
        0x192 /* MEMBAR */,     0x1ab /* ERRBAR */,    0x1af /* LDGDEPBAR */, 0x044 /* STSM */,
        0x1ae /* LDGSTS */,     0x1c5 /* WARPGROUP */, 0x1c6 /* FENCE */,     0x1c7 /* UCGABAR */,
        0x1c8 /* USETMAXREG */,
    };

    if ((opcode >= 0x140 && opcode <= 0x15d) /* control flow */ ||
        (opcode >= SASS_UTMALDG && opcode <= 0x1bc) /* bulk copies */)
        return true;
    for (size_t i = 0; i < sizeof opcodes / sizeof *opcodes; i++)
        if (opcodes[i] == opcode)
            return true;
    return false;
}

static bool writes_uniform_register(unsigned opcode)
{
    return (opcode >= SASS_UNIFORM && opcode < SASS_FIRST_CONVERSION) || opcode == SASS_LDCU ||
           opcode == 0x1c3 /* S2UR */ || opcode == 0x1c4 /* REDUX */;
}

/* The instruction that the analysis has reached, and what is known before it. */
struct position {
    struct sass_flow *flow;
    struct state *state;
    struct instruction instruction;
    size_t at;
};

static bool is_zero_register(const struct sass_flow *flow, unsigned index)
{
    return index == 0xff ||
           index == UNIFORM_BASE + (flow->target->architecture == 90 ? 0x3f : 0xff);
}

static origin get(const struct position *here, unsigned index)
{
    const struct guarded_write *write = &here->flow->guarded[index];
    origin known = here->state->registers[index];

    if (is_zero_register(here->flow, index))
        return ORIGIN_NULL;
    return write->predicate == predicate_of(here->instruction) && write->merged == known
               ? write->value
               : known;
}

static void set(const struct position *here, unsigned index, origin value)
{
    unsigned predicate = predicate_of(here->instruction);
    origin *known = &here->state->registers[index];

    /* An R2UR is predicated on the thread that is elected to use its result. */
    if (predicate == ALWAYS || sass_opcode(here->instruction) == SASS_R2UR)
        *known = value;
    else
        *known = origin_merge(value, *known);
    here->flow->guarded[index] = (struct guarded_write){predicate, value, *known};
}

struct sass_operands {
    origin first, second, third;
};

static struct sass_operands read_operands(const struct position *here)
{
    enum {
        REGISTERS_ONLY = 1,
        THIRD_IMMEDIATE = 2,
        THIRD_CONSTANT = 3,
        SECOND_UNIFORM = 6,
        THIRD_UNIFORM = 7
    };
    const struct instruction instruction = here->instruction;
    unsigned own = sass_opcode(instruction) & SASS_UNIFORM ? UNIFORM_BASE : 0;
    unsigned form = sass_field(instruction, 9, 3);
    origin first = get(here, own + sass_field(instruction, 24, 8));
    origin last = get(here, own + sass_field(instruction, 64, 8));
    origin middle = origin_named(form, sass_field(instruction, 32, 32));

    if (form == REGISTERS_ONLY)
        middle = get(here, own + sass_field(instruction, 32, 8));
    else if (form == SECOND_UNIFORM || form == THIRD_UNIFORM)
        middle = get(here, UNIFORM_BASE + sass_field(instruction, 32, 8));
    if (form == THIRD_IMMEDIATE || form == THIRD_CONSTANT || form == THIRD_UNIFORM)
        return (struct sass_operands){first, last, middle};
    return (struct sass_operands){first, middle, last};
}

/* The compiler may repeat an addition instead of keeping its result, so a sum is named by its
 * terms. */
static origin sum_of(origin a, origin b, origin c, origin unique)
{
    if (a == ORIGIN_ARGUMENT || b == ORIGIN_ARGUMENT || c == ORIGIN_ARGUMENT)
        return ORIGIN_ARGUMENT;
    if (a == ORIGIN_MIXED || b == ORIGIN_MIXED || c == ORIGIN_MIXED)
        return unique;
    return origin_named((uint64_t)a << 32 | b, c);
}

/* IMAD is also the usual move: RZ * RZ + third. */
static origin multiply_and_add(struct instruction instruction, struct sass_operands in,
                               origin unique)
{
    if (sass_field(instruction, 24, 8) == 0xff)
        return in.third;
    return in.first == ORIGIN_ARGUMENT || in.third == ORIGIN_ARGUMENT ? ORIGIN_ARGUMENT : unique;
}

static origin result_of(const struct position *here)
{
    const struct instruction instruction = here->instruction;
    const struct sass_target *target = here->flow->target;
    const origin unique = origin_named(0, here->at);
    unsigned opcode = sass_opcode(instruction);
    struct constant_operand constant;

    if (sass_find_constant(target, instruction, &constant) && !constant.is_indexed) {
        if (constant.bank == 0 && constant.offset != 0 &&
            (constant.offset == target->params_address || constant.offset == target->bank_address))
            return ORIGIN_ARGUMENT;
        if (opcode == SASS_LDC || opcode == SASS_LDCU || opcode == SASS_ULDC)
            return origin_named(SASS_LDC, constant.bank << 24 | constant.offset);
    }
    if (opcode == SASS_R2UR)
        return get(here, sass_field(instruction, 24, 8));

    struct sass_operands in = read_operands(here);

    switch (opcode == SASS_UIADD3_64 ? SASS_IADD3 : opcode & ~SASS_UNIFORM) {
    case SASS_MOV:
        return in.second;
    case SASS_SEL:
        return origin_merge(in.first, in.second) == ORIGIN_ARGUMENT ? ORIGIN_ARGUMENT : unique;
    case SASS_IADD3:
        return sum_of(in.first, in.second, in.third, unique);
    case SASS_IADD:
    case SASS_VIADD:
        return sum_of(in.first, in.second, ORIGIN_NULL, unique);
    case SASS_LEA:
        return in.second == ORIGIN_ARGUMENT ? ORIGIN_ARGUMENT : unique;
    case SASS_LOP3: /* it swaps registers, with three exclusive ors */
        return in.first == ORIGIN_ARGUMENT || in.second == ORIGIN_ARGUMENT ? ORIGIN_ARGUMENT
                                                                           : unique;
    case SASS_IMAD:
    case SASS_IMAD_WIDE:
        return multiply_and_add(instruction, in, unique);
    default:
        return unique;
    }
}

static unsigned words_moved(struct instruction instruction)
{
    return (sass_access_size(instruction) + 3) / 4;
}

/* Returns whether it was a spill or a reload. */
static bool use_stack(const struct position *here)
{
    const struct instruction instruction = here->instruction;
    bool is_store = sass_opcode(instruction) == SASS_STL;
    unsigned slot = STACK_BASE + sass_field(instruction, 40, 24) / 4;
    unsigned first = sass_field(instruction, is_store ? 32 : 16, 8);

    if ((!is_store && sass_opcode(instruction) != SASS_LDL) ||
        sass_field(instruction, 24, 8) != STACK_POINTER ||
        slot + words_moved(instruction) > REGISTERS)
        return false;
    for (unsigned i = 0; i < words_moved(instruction); i++)
        set(here, (is_store ? slot : first) + i, get(here, (is_store ? first : slot) + i));
    return true;
}

static void execute(const struct position *here)
{
    const struct instruction instruction = here->instruction;
    unsigned opcode = sass_opcode(instruction);
    origin address = get(here, UNIFORM_BASE + sass_field(instruction, 24, 8));
    unsigned index =
        sass_field(instruction, 16, 8) + (writes_uniform_register(opcode) ? UNIFORM_BASE : 0);
    bool is_load = (opcode >= SASS_LD && opcode <= SASS_LDS) || opcode == SASS_LDCU;

    if (sass_uses_tensor_map(opcode))
        origin_set_add(&here->flow->descriptors.used, address);
    /* The same instruction with this bit only prefetches. */
    if (opcode == SASS_UTMACCTL && !sass_field(instruction, 82, 1))
        origin_set_add(&here->flow->descriptors.acquired, address);
    if (use_stack(here) || writes_no_register(opcode))
        return;
    set(here, index, result_of(here));
    if (is_load && words_moved(instruction) > 2)
        set(here, index + 2, origin_named(1, here->at));
}

static void sweep(struct sass_flow *flow)
{
    struct state state;

    for (unsigned i = 0; i < REGISTERS; i++)
        state.registers[i] = ORIGIN_NULL;
    flow->has_changed = false;
    flow->descriptors = (struct descriptors){0};
    for (size_t at = 0; at < flow->count; at++) {
        struct instruction instruction = sass_fetch(flow->code, at);
        size_t target = branch_target(flow, instruction, at);

        if (flow->label_at[at])
            merge_into(&state, &flow->labels[flow->label_at[at]]);
        else if (!is_reached(&state))
            state = flow->labels[0];
        if (!is_reached(&state)) {
            /* Perhaps by a way that we do not know. */
            if (sass_uses_tensor_map(sass_opcode(instruction)))
                origin_set_add(&flow->descriptors.used, ORIGIN_MIXED);
            continue;
        }
        execute(&(struct position){flow, &state, instruction, at});
        /* A label further on is reached in this same sweep. */
        if (target < flow->count)
            flow->has_changed |=
                merge_into(&flow->labels[flow->label_at[target]], &state) && target <= at;
        if (is_indirect_branch(sass_opcode(instruction)))
            flow->has_changed |= merge_into(&flow->labels[0], &state);
        if (!falls_through(instruction))
            state = (struct state){0};
    }
}

static bool find_labels(struct sass_flow *flow)
{
    unsigned labels = 1;

    for (size_t at = 0; at < flow->count && labels < MAX_LABELS; at++) {
        size_t target = branch_target(flow, sass_fetch(flow->code, at), at);

        if (target < flow->count && !flow->label_at[target])
            flow->label_at[target] = (uint16_t)labels++;
    }
    return labels < MAX_LABELS;
}

bool sass_tma_is_sound(const struct sass_target *target, struct bytes code)
{
    struct sass_flow flow = {target, code, code.size / sizeof(struct instruction),
                             .has_changed = true};
    /* Only the pages that are used take memory. */
    size_t size = MAX_LABELS * sizeof *flow.labels + flow.count * sizeof *flow.label_at;

    flow.labels = scratch_map(size);
    if (!flow.labels)
        return false;
    flow.label_at = (uint16_t *)(flow.labels + MAX_LABELS);
    if (find_labels(&flow))
        for (int i = 0; i < MAX_SWEEPS && flow.has_changed; i++)
            sweep(&flow);
    scratch_unmap(flow.labels, size);
    return !flow.has_changed && descriptors_are_sound(&flow.descriptors);
}
