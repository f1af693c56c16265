#include "shim/state/args.h"

#include <string.h>

#include "util/inlining.h"

bool args_read_extra(void **extra, const void **buffer, uint32_t *size)
{
    const size_t *stated_size = NULL;

    *buffer = NULL;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER && !*buffer)
            *buffer = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE && !stated_size)
            stated_size = extra[1];
        else
            return false;
    }
    if (!*buffer || !stated_size || *stated_size > KERNEL_MAX_ARGS_SIZE)
        return false;
    *size = (uint32_t)*stated_size;
    return true;
}

/* Most arguments are one word, and a constant size saves the call. */
static void copy_argument(unsigned char *to, const void *from, uint32_t size)
{
    if (size == sizeof(uint64_t))
        memcpy(to, from, sizeof(uint64_t));
    else if (size == sizeof(uint32_t))
        memcpy(to, from, sizeof(uint32_t));
    else
        memcpy(to, from, size);
}

bool args_pack(const struct kernel_param *layout, uint32_t count, void **params,
               unsigned char *packed)
{
    uint32_t end = 0;

    if (UNLIKELY(count > 0 && !params))
        return false;
    for (const struct kernel_param *next = layout; next < layout + count; next++) {
        struct kernel_param param = *next;
        const void *value = *params++;

        if (UNLIKELY(!value))
            return false;
        if (UNLIKELY(param.offset > end))
            memset(packed + end, 0, param.offset - end);
        copy_argument(packed + param.offset, value, param.size);
        end = param.offset + param.size;
    }
    return true;
}

int args_pack_either(const struct kernel *kernel, void **params, void **extra, void *packed)
{
    const void *buffer;
    uint32_t size;

    if (!extra)
        return args_pack(kernel->params, kernel->param_count, params, packed)
                   ? (int)kernel->args_size
                   : -1;
    if (params || !args_read_extra(extra, &buffer, &size))
        return -1;
    memcpy(packed, buffer, size);
    return (int)size;
}

void args_as_extra(struct driver_args *args, const unsigned char *packed, uint32_t size)
{
    void *const list[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, (void *)packed,
                          CU_LAUNCH_PARAM_BUFFER_SIZE, &args->size, CU_LAUNCH_PARAM_END};

    args->size = size;
    args->params = NULL;
    args->extra = memcpy(args->list, list, sizeof list);
}

void args_as_params(struct driver_args *args, const unsigned char *packed,
                    const struct kernel *kernel)
{
    for (uint32_t i = 0; i < kernel->param_count; i++)
        args->list[i] = (void *)(packed + kernel->params[i].offset);
    args->params = args->list;
    args->extra = NULL;
}
