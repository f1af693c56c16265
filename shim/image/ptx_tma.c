/* PTX seldom assigns a register twice, so control flow is ignored: a register's origin is the merge
 * of all that is assigned to it. */
#include "shim/image/ptx_tma.h"

#include "shim/image/origins.h"
#include "shim/image/ptx_tokens.h"

enum {
    MAX_OPERANDS = 3,
    MAX_SWEEPS = 16,
    /* Registers that share a slot count as one, whose origin is then mixed. */
    SLOTS = 1 << 16,
    SLOTS_PER_NAME = 8,
};

struct statement {
    struct bytes opcode;
    struct bytes operands[MAX_OPERANDS]; /* the first word of each */
    struct bytes second_result;          /* of a vector load */
    struct bytes address;                /* the word after the first bracket */
    struct bytes descriptor;             /* the word before ", {" within brackets */
};

struct slot {
    uint32_t name;
    origin value;
};

struct ptx_flow {
    struct slot *slots;
    bool has_changed;
    struct descriptors descriptors;
};

static origin *find_register(struct ptx_flow *flow, struct bytes name)
{
    uint64_t hash = hash_bytes(0, name.data, name.size);
    uint32_t key = (uint32_t)(hash >> 32) | 1;
    struct slot *slot = &flow->slots[hash % (SLOTS - SLOTS_PER_NAME)];

    for (int i = 1; i < SLOTS_PER_NAME && slot->name && slot->name != key; i++)
        slot++;
    slot->name = slot->name ? slot->name : key;
    return &slot->value;
}

static void add_word(struct statement *statement, struct bytes word, unsigned operand,
                     bool is_in_brackets)
{
    if (is_in_brackets && !statement->address.size)
        statement->address = word;
    else if (operand < MAX_OPERANDS && !statement->operands[operand].size)
        statement->operands[operand] = word;
    else if (operand == 0)
        statement->second_result = word;
}

/* Reads up to the next semicolon. Labels and predicates come before the opcode, and have no dot. */
static bool take_statement(struct bytes *text, struct statement *statement)
{
    struct bytes token;
    struct bytes word = {0};
    unsigned operand = 0;
    long brackets = 0;
    long braces = 0;

    *statement = (struct statement){0};
    while (ptx_next_token(text, &token) && token.data[0] != ';') {
        unsigned char mark = token.data[0];

        if (!statement->opcode.size) {
            if (mark != '.' && bytes_contain(token, "."))
                statement->opcode = token;
        } else if (!ptx_is_word(token)) {
            if (mark == '{' && brackets > 0 && !statement->descriptor.size)
                statement->descriptor = word;
            brackets += (mark == '[') - (mark == ']');
            braces += (mark == '{') - (mark == '}');
            operand += mark == ',' && brackets == 0 && braces == 0;
        } else {
            word = token;
            add_word(statement, word, operand, brackets > 0);
        }
    }
    return text->size > 0;
}

static origin result_of(struct ptx_flow *flow, const struct statement *statement, origin unique)
{
    origin a = *find_register(flow, statement->operands[1]);
    origin b = *find_register(flow, statement->operands[2]);

    if (bytes_start_with(statement->opcode, "cvta.param"))
        return ORIGIN_ARGUMENT;
    if (bytes_start_with(statement->opcode, "add."))
        return a == ORIGIN_ARGUMENT || b == ORIGIN_ARGUMENT ? ORIGIN_ARGUMENT : unique;
    if (bytes_start_with(statement->opcode, "selp."))
        return a == b && a != ORIGIN_NONE ? a : unique;
    if (bytes_start_with(statement->opcode, "mov.") || bytes_start_with(statement->opcode, "cvta."))
        return a != ORIGIN_NONE ? a : unique;
    return unique;
}

static void assign(struct ptx_flow *flow, struct bytes name, origin value)
{
    origin *known = find_register(flow, name);
    origin merged = origin_merge(*known, value);

    flow->has_changed |= merged != *known;
    *known = merged;
}

static bool acquires(struct bytes opcode)
{
    return bytes_start_with(opcode, "fence.proxy.tensormap") && bytes_contain(opcode, "acquire");
}

static void sweep(struct ptx_flow *flow, struct bytes body)
{
    struct statement statement;

    flow->has_changed = false;
    flow->descriptors = (struct descriptors){0};
    while (take_statement(&body, &statement)) {
        if (ptx_uses_tensor_map(statement.opcode)) {
            origin_set_add(&flow->descriptors.used, *find_register(flow, statement.descriptor));
        } else if (acquires(statement.opcode)) {
            origin_set_add(&flow->descriptors.acquired, *find_register(flow, statement.address));
        } else if (statement.operands[0].size && bytes_contain(statement.opcode, "64")) {
            assign(flow, statement.operands[0],
                   result_of(flow, &statement, origin_named(0, body.size)));
            if (statement.second_result.size)
                assign(flow, statement.second_result, origin_named(1, body.size));
        }
    }
}

bool ptx_tma_is_sound(struct bytes body)
{
    struct ptx_flow flow = {.slots = scratch_map(SLOTS * sizeof *flow.slots), .has_changed = true};

    if (!flow.slots)
        return false;
    for (int i = 0; i < MAX_SWEEPS && flow.has_changed; i++)
        sweep(&flow, body);
    scratch_unmap(flow.slots, SLOTS * sizeof *flow.slots);
    return !flow.has_changed && descriptors_are_sound(&flow.descriptors);
}
