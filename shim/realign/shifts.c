#include "shim/realign/shifts.h"

#include <string.h>

enum history {
    UNSEEN,
    WAS_ALIGNED,
    NEVER_ALIGNED, /* so the kernel is not built for aligned inputs */
};

static uint64_t word_at(const struct launch_args *args, uint32_t offset)
{
    uint64_t word;

    memcpy(&word, args->bytes + offset, sizeof word);
    return word;
}

static bool is_whole_word(const struct launch_args *args, const struct kernel_param *param)
{
    return param->size == sizeof(uint64_t) && param->offset + param->size <= args->size;
}

/* The end counts as inside, for kernels that take a range as two pointers. */
static bool points_into(const struct shift *shift, uint64_t word)
{
    return word - shift->base < shift->size + shift->includes_end;
}

static uint64_t alignment_of(uint64_t address, uint32_t most)
{
    address |= most;
    return address & -address;
}

static bool has_inner_pointer(const struct shift *shift, const struct launch_args *args,
                              const struct kernel_param *param)
{
    uint32_t end = param->offset + param->size;

    for (uint32_t at = param->offset;
         at + sizeof(uint64_t) <= end && at + sizeof(uint64_t) <= args->size; at++)
        if (points_into(shift, word_at(args, at)))
            return true;
    return false;
}

static enum obstacle check_other_words(const struct shift *shift, const struct launch_args *args,
                                       uint32_t align)
{
    for (uint32_t arg = 0; arg < args->kernel->param_count; arg++) {
        const struct kernel_param *param = &args->kernel->params[arg];

        if (!is_whole_word(args, param)) {
            if (has_inner_pointer(shift, args, param))
                return OBSTACLE_INNER_POINTER;
            continue;
        }

        uint64_t word = word_at(args, param->offset);

        if (points_into(shift, word) &&
            alignment_of(word - shift->base + shift->offset, align) < alignment_of(word, align))
            return OBSTACLE_OTHER_ALIGNMENT;
    }
    return OBSTACLE_NONE;
}

static enum obstacle add_shift(struct shift_plan *plan, const struct launch_args *args,
                               uint32_t arg, const struct shift_rules *rules)
{
    uint64_t pointer = word_at(args, args->kernel->params[arg].offset);
    struct allocation found;
    struct allocation neighbour;

    if (!rules->find_live(pointer, &found))
        return OBSTACLE_NONE;
    for (const struct shift *old = plan->shifts; old < plan->shifts + plan->count; old++) {
        if (old->base == found.base && old->size == found.size)
            return (pointer - found.base + old->offset) % rules->align ? OBSTACLE_OTHER_ALIGNMENT
                                                                       : OBSTACLE_NONE;
        /* A block and the allocation round it: one copy would undo the other's results. */
        if (old->base < found.base + found.size && found.base < old->base + old->size)
            return OBSTACLE_OTHER_ALIGNMENT;
    }
    if (found.kind != ALLOCATION_DEVICE || found.context != rules->context)
        return OBSTACLE_NOT_PLAIN;
    if (found.size > rules->max_bytes)
        return OBSTACLE_TOO_LARGE;
    if (plan->count == MAX_SHIFTS)
        return OBSTACLE_TOO_MANY;

    struct shift shift = {
        .base = found.base,
        .size = found.size,
        .offset = (uint32_t)((found.base - pointer) % rules->align),
        .arg = arg,
        .includes_end = !rules->find_live(found.base + found.size, &neighbour) ||
                        neighbour.base != found.base + found.size,
    };
    enum obstacle obstacle = check_other_words(&shift, args, rules->align);

    if (obstacle == OBSTACLE_NONE)
        plan->shifts[plan->count++] = shift;
    return obstacle;
}

void shifts_plan(struct shift_plan *plan, const struct launch_args *args, uint8_t *history,
                 const struct shift_rules *rules)
{
    plan->count = 0;
    plan->obstacle = OBSTACLE_NONE;
    for (uint32_t arg = 0; arg < args->kernel->param_count; arg++) {
        const struct kernel_param *param = &args->kernel->params[arg];
        uint64_t word = is_whole_word(args, param) ? word_at(args, param->offset) : 0;
        bool is_aligned = word % rules->align == 0;

        if (word && history[arg] == UNSEEN)
            history[arg] = is_aligned ? WAS_ALIGNED : NEVER_ALIGNED;
        if (is_aligned || history[arg] != WAS_ALIGNED)
            continue;

        enum obstacle obstacle = add_shift(plan, args, arg, rules);

        if (plan->obstacle == OBSTACLE_NONE) {
            plan->obstacle = obstacle;
            plan->obstructed_arg = arg;
        }
    }
}

void shifts_apply(const struct shift *shift, uint64_t copy, const struct launch_args *args)
{
    for (uint32_t arg = 0; arg < args->kernel->param_count; arg++) {
        const struct kernel_param *param = &args->kernel->params[arg];
        uint64_t word = is_whole_word(args, param) ? word_at(args, param->offset) : 0;

        if (points_into(shift, word)) {
            word += copy - shift->base;
            memcpy(args->bytes + param->offset, &word, sizeof word);
        }
    }
}
