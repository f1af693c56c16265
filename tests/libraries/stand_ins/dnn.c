/* A stand-in for cuDNN 9. A plan is one number. A variant pack's pointers are an output, an input,
 * and a float on the host, which is passed by value. */
#include "tests/libraries/stand_ins/common.h"

struct dnn {
    CUstream stream;
};

struct dnn_descriptor {
    bool is_taken, is_final;
    uint64_t pointers[3], ids[3], workspace, other;
};

/* A destroyed descriptor's address is the next to be used. */
static struct dnn_descriptor descriptors[8];

int cudnnGetProperty(int which, int *value)
{
    return stand_in_property("STAND_IN_DNN", "9.19", which, value);
}

int cudnnCreate(struct dnn **handle)
{
    static struct dnn only;

    *handle = &only;
    return 0;
}

int cudnnSetStream(struct dnn *handle, CUstream stream)
{
    handle->stream = stream;
    return 0;
}

int cudnnBackendCreateDescriptor(int type, struct dnn_descriptor **descriptor)
{
    (void)type;
    for (*descriptor = descriptors; (*descriptor)->is_taken;)
        ++*descriptor;
    **descriptor = (struct dnn_descriptor){.is_taken = true};
    return 0;
}

int cudnnBackendSetAttribute(struct dnn_descriptor *descriptor, int which, int type, int64_t count,
                             const void *values)
{
    uint64_t *field = &descriptor->other;

    (void)type;
    if (which == PACK_DATA_POINTERS)
        field = descriptor->pointers;
    else if (which == PACK_UNIQUE_IDS)
        field = descriptor->ids;
    else if (which == PACK_WORKSPACE)
        field = &descriptor->workspace;
    memcpy(field, values, (size_t)count * sizeof *field);
    return 0;
}

int cudnnBackendFinalize(struct dnn_descriptor *descriptor)
{
    descriptor->is_final = true;
    return 0;
}

int cudnnBackendDestroyDescriptor(struct dnn_descriptor *descriptor)
{
    descriptor->is_taken = false;
    return 0;
}

int cudnnBackendExecute(struct dnn *handle, struct dnn_descriptor *plan,
                        struct dnn_descriptor *pack)
{
    if (!pack->is_final)
        return STATUS_INVALID_VALUE;
    return stand_in_launch(handle->stream, pack->pointers[0], pack->pointers[1],
                           SALT(plan->other, hash_bytes(0, pack->ids, sizeof pack->ids),
                                hash_bytes(0, (const void *)pack->pointers[2], sizeof(float)),
                                stand_in_place(pack->workspace), pack->other));
}

int cudnnGetTensorNdDescriptor(const struct dnn_tensor *tensor, int wanted, int *type, int *count,
                               int *sizes, int *strides)
{
    EXPECT(wanted >= tensor->count);
    *type = tensor->type;
    *count = tensor->count;
    memcpy(sizes, tensor->sizes, (size_t)tensor->count * sizeof *sizes);
    memcpy(strides, tensor->strides, (size_t)tensor->count * sizeof *strides);
    return 0;
}

int cudnnBatchNormalizationForwardInference(struct dnn *handle, int mode, const void *alpha,
                                            const void *beta, const struct dnn_tensor *x_tensor,
                                            CUdeviceptr x, const struct dnn_tensor *y_tensor,
                                            CUdeviceptr y, const struct dnn_tensor *scale_tensor,
                                            CUdeviceptr scale, CUdeviceptr bias, CUdeviceptr mean,
                                            CUdeviceptr variance, double epsilon)
{
    size_t size = x_tensor->type == TENSOR_DOUBLE ? sizeof(double) : sizeof(float);

    return stand_in_launch(handle->stream, y, x,
                           SALT(mode, hash_bytes(0, alpha, size), hash_bytes(0, beta, size),
                                hash_bytes(0, x_tensor, sizeof *x_tensor),
                                hash_bytes(0, y_tensor, sizeof *y_tensor),
                                hash_bytes(0, scale_tensor, sizeof *scale_tensor),
                                stand_in_place(scale), stand_in_place(bias), stand_in_place(mean),
                                stand_in_place(variance), hash_bytes(0, &epsilon, sizeof epsilon)));
}
