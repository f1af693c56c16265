#include "shim/hooks/libraries/key.h"

#include <library_types.h>

#include "shim/hooks/libraries/handles.h"
#include "shim/hooks/libraries/pointers.h"
#include "shim/hooks/libraries/setters.h"
#include "shim/hooks/libraries/support.h"
#include "util/readable.h"
#include "util/stack.h"

/* From the libraries' headers, which the build does without. */
enum {
    POINTER_MODE_HOST = 0,
    POINTER_MODE_LAST_ON_DEVICE = 3,
    MATMUL_SCALE_TYPE = 1,
    MATMUL_POINTER_MODE = 2,
    MATMUL_BIAS_POINTER = 8,
    /* From here on they lead to more host memory: a descriptor, and arrays of scalars. */
    MATMUL_EMULATION_DESCRIPTOR = 38,
    TENSOR_DIMENSIONS = 8,
    TENSOR_DOUBLE = 1,
    WIDEST_ALIGNMENT = 256, /* that any of their kernels asks for */
};

/* Every key begins with these. */
enum {
    WORD_CALL,
    WORD_CONTEXT,
    /* Libraries leave addresses on their stack in arguments that their kernels never read. With the
     * place of the caller's frame in the key, those repeat too. */
    WORD_FRAME,
    WORD_LAST_OPERAND, /* its place, if the operands have been taken out */
    FIRST_ARGUMENT_WORD
};

#define NO_TYPE (-1)

/* What is learnt while going through the arguments. */
struct key_builder {
    struct call_key *key;
    enum library_outcome outcome;
    bool scalars_are_on_host;
    uint32_t scalar_size; /* for the letter x; 0 until an argument has given it */
    int last_type;
};

static void refuse(struct key_builder *builder, enum library_outcome why)
{
    if (builder->outcome == LIBRARY_SKIPPED)
        builder->outcome = why;
}

static void add_bytes(struct key_builder *builder, uint64_t address, size_t size)
{
    struct call_key *key = builder->key;
    size_t count = (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);

    if (!address || count == 0 || count > KEY_WORDS - key->count) {
        refuse(builder, LIBRARY_DESCRIPTOR);
        return;
    }
    key->words[key->count + count - 1] = 0;
    memcpy(&key->words[key->count], (const void *)address, size);
    key->count += count;
}

static void add_word(struct key_builder *builder, uint64_t word)
{
    if (builder->key->count < KEY_WORDS)
        builder->key->words[builder->key->count++] = word;
    else
        refuse(builder, LIBRARY_DESCRIPTOR);
}

/* Says that a word which has been added is a device pointer. */
static void note_pointer(struct key_builder *builder, size_t word)
{
    struct call_key *key = builder->key;

    if (word < key->count && key->words[word] && key->pointer_count < MAX_OPERANDS)
        key->pointers[key->pointer_count++] = (uint16_t)word;
}

/* For what may be NULL. */
static void add_optional(struct key_builder *builder, uint64_t address, size_t size)
{
    add_word(builder, address != 0);
    if (address)
        add_bytes(builder, address, size);
}

static uint32_t size_of_type(int type)
{
    switch (type) {
    case CUDA_R_16F:
    case CUDA_R_16BF:
        return 2;
    case CUDA_R_32F:
    case CUDA_R_32I:
        return 4;
    case CUDA_R_64F:
    case CUDA_C_32F:
        return 8;
    case CUDA_C_64F:
        return 16;
    default:
        return 0;
    }
}

/* A GEMM's scalars have the precision of its cublasComputeType_t, and are complex if C is. */
static uint32_t size_for_compute_type(uint64_t compute_type, int type_of_c)
{
    static const uint8_t sizes[] = {
        [64] = 2, [65] = 2, [68] = 4, [69] = 4, [70] = 8, [71] = 8, [72] = 4,
        [73] = 4, [74] = 4, [75] = 4, [77] = 4, [78] = 4, [79] = 8};
    bool is_complex = type_of_c == CUDA_C_32F || type_of_c == CUDA_C_64F;

    return compute_type < sizeof sizes ? sizes[compute_type] << is_complex : 0;
}

static bool add_state(struct key_builder *builder, uint64_t handle, struct handle_state *state)
{
    size_t count = handle ? handles_read(handle, state) : 0;

    if (count == 0)
        refuse(builder, handle ? LIBRARY_MEMORY : LIBRARY_DESCRIPTOR);
    else
        add_bytes(builder, (uintptr_t)state, count * sizeof(uint64_t));
    return count > 0;
}

static void add_handle(struct key_builder *builder, uint64_t handle)
{
    struct handle_state state;

    add_state(builder, handle, &state);
}

static void add_blas_handle(struct key_builder *builder, uint64_t handle)
{
    int mode = 0;

    add_handle(builder, handle);
    if (handle && LIBRARY_CALL(cublasGetPointerMode_v2, handle, (uintptr_t)&mode) != 0)
        refuse(builder, LIBRARY_DESCRIPTOR);
    builder->scalars_are_on_host = mode == POINTER_MODE_HOST;
}

/* A call that is empty or invalid returns before it reads a scalar, so the pointer may be bad.
 * Asking takes a system call, but most scalars are local variables. */
static bool can_read(uint64_t address, size_t size)
{
    return stack_holds((const void *)address, size) ||
           memory_is_readable((const void *)address, size);
}

static void add_scalar(struct key_builder *builder, uint64_t address, size_t size)
{
    if (can_read(address, size))
        add_bytes(builder, address, size);
    else
        refuse(builder, LIBRARY_DESCRIPTOR);
}

/* For a scalar of unknown size. It is aligned, so it ends within its word. That may be past the end
 * of its variable, for which a sanitizer's memcpy would end the program. */
__attribute__((no_sanitize("address", "thread"))) static uint64_t rest_of_word(uint64_t address)
{
    uint64_t word = 0;

    do
        word = word << 8 | *(const volatile uint8_t *)address;
    while (++address % sizeof word);
    return word;
}

/* One that is not on the device may lead to a scalar that cuDNN reads during the call. */
static void add_pack_pointer(struct key_builder *builder, uint64_t pointer)
{
    enum pointer_kind kind =
        pointers_classify(pointer, (const void *)(uintptr_t)builder->key->words[WORD_CONTEXT]);

    if (kind == POINTER_UNKNOWN && can_read(pointer, 1))
        add_word(builder, rest_of_word(pointer));
    else if (kind == POINTER_UNKNOWN || kind == POINTER_HOST_VISIBLE)
        refuse(builder, LIBRARY_DESCRIPTOR);
}

static void add_variant_pack(struct key_builder *builder, uint64_t pack)
{
    struct handle_state state;
    size_t first_setting =
        builder->key->count + offsetof(struct handle_state, settings) / sizeof(uint64_t);
    size_t count;

    if (!add_state(builder, pack, &state))
        return;

    const uint64_t *pointers = handles_find_setting(&state, PACK_DATA_POINTERS, &count);

    if (state.id != 0 || !pointers)
        refuse(builder, LIBRARY_DESCRIPTOR);
    for (size_t i = 0; pointers && i < count; i++) {
        if (pointers[i])
            add_pack_pointer(builder, pointers[i]);
        note_pointer(builder, first_setting + (size_t)(pointers - state.settings) + i);
    }
}

static void add_tensor(struct key_builder *builder, uint64_t descriptor)
{
    struct {
        int type, count;
        int sizes[TENSOR_DIMENSIONS], strides[TENSOR_DIMENSIONS];
    } tensor = {0};

    if (descriptor && LIBRARY_CALL(cudnnGetTensorNdDescriptor, descriptor, TENSOR_DIMENSIONS,
                                   (uintptr_t)&tensor.type, (uintptr_t)&tensor.count,
                                   (uintptr_t)tensor.sizes, (uintptr_t)tensor.strides) != 0)
        refuse(builder, LIBRARY_DESCRIPTOR);
    add_optional(builder, descriptor ? (uintptr_t)&tensor : 0, sizeof tensor);
    if (descriptor && builder->scalar_size == 0)
        builder->scalar_size = tensor.type == TENSOR_DOUBLE ? sizeof(double) : sizeof(float);
}

static uint64_t matmul_attribute(uint64_t descriptor, int attribute, size_t size, uint64_t absent)
{
    uint64_t value = 0;
    size_t written;

    return LIBRARY_CALL(cublasLtMatmulDescGetAttribute, descriptor, attribute, (uintptr_t)&value,
                        size, (uintptr_t)&written) == 0
               ? value
               : absent;
}

/* The descriptor has been added, from the word `first` on. Its layout is not documented, so the
 * bias is known only if one word alone has its value. */
static void note_bias(struct key_builder *builder, size_t first, uint64_t descriptor)
{
    const struct call_key *key = builder->key;
    uint64_t bias = matmul_attribute(descriptor, MATMUL_BIAS_POINTER, sizeof bias, 0);
    size_t matches = 0;
    size_t place = 0;

    for (size_t word = first; bias && word < key->count; word++)
        if (key->words[word] == bias && matches++ == 0)
            place = word;
    if (matches == 1)
        note_pointer(builder, place);
}

static void add_matmul(struct key_builder *builder, uint64_t descriptor)
{
    const struct lt_version *version = support_lt_version();
    size_t first = builder->key->count;

    add_bytes(builder, descriptor, version->sizes[LT_MATMUL]);
    if (!descriptor)
        return;
    note_bias(builder, first, descriptor);

    uint64_t mode = matmul_attribute(descriptor, MATMUL_POINTER_MODE, sizeof(int32_t), UINT64_MAX);

    builder->scalars_are_on_host = mode == POINTER_MODE_HOST;
    builder->scalar_size = size_of_type(
        (int)matmul_attribute(descriptor, MATMUL_SCALE_TYPE, sizeof(int32_t), NO_TYPE));
    if (mode > POINTER_MODE_LAST_ON_DEVICE)
        refuse(builder, LIBRARY_DESCRIPTOR);
    for (int other = MATMUL_EMULATION_DESCRIPTOR; other <= version->last_attribute; other++)
        if (matmul_attribute(descriptor, other, sizeof(uint64_t), 0) != 0)
            refuse(builder, LIBRARY_DESCRIPTOR);
}

static void note_type(struct key_builder *builder, int type)
{
    if (builder->last_type == NO_TYPE)
        builder->scalar_size = size_of_type(type);
    builder->last_type = type;
}

/* For an argument that is in the key as it is, but says more about the call. */
static void note_value(struct key_builder *builder, char letter, uint64_t value)
{
    switch (letter) {
    case 't':
        note_type(builder, (int)value);
        break;
    case 'k':
        builder->scalar_size = size_for_compute_type(value, builder->last_type);
        break;
    case 'o':
        if (builder->scalars_are_on_host)
            refuse(builder, LIBRARY_HOST_RESULT);
        break;
    case '0':
        if (value)
            refuse(builder, LIBRARY_DESCRIPTOR);
        break;
    default:
        break;
    }
}

static void add_argument(struct key_builder *builder, char letter, uint64_t value)
{
    switch (letter) {
    case 'H':
        add_blas_handle(builder, value);
        break;
    case 'h':
        add_handle(builder, value);
        break;
    case 'V':
        add_variant_pack(builder, value);
        break;
    case 'T':
        add_tensor(builder, value);
        break;
    case 'M':
        add_matmul(builder, value);
        break;
    case 'L':
        add_optional(builder, value, support_lt_version()->sizes[LT_LAYOUT]);
        break;
    case 'P':
        add_optional(builder, value, support_lt_version()->sizes[LT_PREFERENCE]);
        break;
    case 'A':
        add_optional(builder, value, LT_ALGORITHM_SIZE);
        break;
    case 'w':
        if (!value)
            refuse(builder, LIBRARY_DESCRIPTOR);
        break;
    default:
        note_value(builder, letter, value);
        add_word(builder, value);
        if (letter == 'p' || letter == 'o')
            note_pointer(builder, builder->key->count - 1);
    }
}

static void add_scalars(struct key_builder *builder, const struct library_call *call,
                        const uint64_t *args)
{
    for (size_t i = 0; call->letters[i] && builder->outcome == LIBRARY_SKIPPED; i++) {
        if (call->letters[i] == 's')
            add_scalar(builder, args[i], call->scalar_size);
        else if (call->letters[i] == 'r')
            add_scalar(builder, args[i], call->real_size);
        else if (call->letters[i] == 'x')
            add_scalar(builder, args[i], builder->scalar_size);
    }
}

enum library_outcome key_make(struct call_key *key, const struct library_call *call,
                              const uint64_t *args, const void *context)
{
    struct key_builder builder = {key, LIBRARY_SKIPPED, true, 0, NO_TYPE};

    key->words[WORD_CALL] = (uintptr_t)call;
    key->words[WORD_CONTEXT] = (uintptr_t)context;
    key->words[WORD_FRAME] = (uintptr_t)args;
    key->words[WORD_LAST_OPERAND] = 0;
    key->count = FIRST_ARGUMENT_WORD;
    key->is_without_operands = false;
    key->pointer_count = 0;
    for (size_t i = 0; call->letters[i]; i++)
        add_argument(&builder, call->letters[i], args[i]);
    if (builder.scalars_are_on_host)
        add_scalars(&builder, call, args);
    return builder.outcome;
}

static size_t add_operand(struct operands *operands, uint64_t address)
{
    size_t index = 0;

    while (index < operands->count && operands->addresses[index] != address)
        index++;
    if (index == operands->count)
        operands->addresses[operands->count++] = address;
    return index;
}

/* An operand's word keeps what libraries choose kernels by: its alignment, and which others it
 * equals. It also has the place of the operand before, so that no plain value can pass for one. */
bool key_without_operands(struct call_key *shared, struct operands *operands,
                          const struct call_key *key)
{
    const void *context = (const void *)(uintptr_t)key->words[WORD_CONTEXT];

    memcpy(shared, key, offsetof(struct call_key, words) + key->count * sizeof *key->words);
    shared->is_without_operands = true;
    operands->count = 0;
    for (size_t i = 0; i < key->pointer_count; i++) {
        uint64_t *word = &shared->words[key->pointers[i]];

        if (pointers_classify(*word, context) != POINTER_DEVICE)
            continue;
        *word = shared->words[WORD_LAST_OPERAND] << 32 | add_operand(operands, *word) << 16 |
                *word % WIDEST_ALIGNMENT;
        shared->words[WORD_LAST_OPERAND] = key->pointers[i];
    }
    return operands->count > 0;
}
