/* A stand-in for cuDNN 9. A plan is one number. A variant pack's pointers are an output, an input,
 * and either weights or a float on the host, which is passed by value. */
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
    static struct dnn handles[2];
    static size_t count;

    EXPECT(count < sizeof handles / sizeof *handles);
    *handle = &handles[count++];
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
    stand_in_read(handle->stream, pack->pointers[0], pack->workspace);
    return stand_in_launch(handle->stream, pack->pointers[0], pack->pointers[1],
                           SALT(plan->other, hash_bytes(0, pack->ids, sizeof pack->ids),
                                stand_in_scalar(pack->ids[2] == WEIGHTS_ID,
                                                (const void *)pack->pointers[2], sizeof(float)),
                                pack->other));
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

static uint64_t hash_tensor(const struct dnn_tensor *tensor)
{
    return tensor ? hash_bytes(0, tensor, sizeof *tensor) : 0;
}

static uint64_t hash_scalar(const struct dnn_tensor *tensor, const void *scalar)
{
    return hash_bytes(0, scalar, tensor->type == TENSOR_DOUBLE ? sizeof(double) : sizeof(float));
}

static uint64_t hash_double(double value)
{
    return hash_bytes(0, &value, sizeof value);
}

int cudnnBatchNormalizationForwardInference(struct dnn *handle, int mode, const void *alpha,
                                            const void *beta, const struct dnn_tensor *x_tensor,
                                            CUdeviceptr x, const struct dnn_tensor *y_tensor,
                                            CUdeviceptr y, const struct dnn_tensor *scale_tensor,
                                            CUdeviceptr scale, CUdeviceptr bias, CUdeviceptr mean,
                                            CUdeviceptr variance, double epsilon)
{
    return stand_in_launch(handle->stream, y, x,
                           SALT(mode, hash_scalar(x_tensor, alpha), hash_scalar(x_tensor, beta),
                                hash_tensor(x_tensor), hash_tensor(y_tensor),
                                hash_tensor(scale_tensor), stand_in_place(scale),
                                stand_in_place(bias), stand_in_place(mean),
                                stand_in_place(variance), hash_double(epsilon)));
}

int cudnnBatchNormalizationForwardTrainingEx(
    struct dnn *handle, int mode, int operations, const void *alpha, const void *beta,
    const struct dnn_tensor *x_tensor, CUdeviceptr x, const struct dnn_tensor *z_tensor,
    CUdeviceptr z, const struct dnn_tensor *y_tensor, CUdeviceptr y,
    const struct dnn_tensor *scale_tensor, CUdeviceptr scale, CUdeviceptr bias, double factor,
    CUdeviceptr mean, CUdeviceptr variance, double epsilon, CUdeviceptr saved_mean,
    CUdeviceptr saved_variance, const void *activation, CUdeviceptr workspace,
    size_t workspace_size, CUdeviceptr reserve, size_t reserve_size)
{
    EXPECT(!activation);
    return stand_in_launch(
        handle->stream, y, x,
        SALT(mode, operations, hash_scalar(x_tensor, alpha), hash_scalar(x_tensor, beta),
             hash_tensor(x_tensor), hash_tensor(z_tensor), hash_tensor(y_tensor),
             hash_tensor(scale_tensor), stand_in_place(z), stand_in_place(scale),
             stand_in_place(bias), stand_in_place(mean), stand_in_place(variance),
             stand_in_place(saved_mean), stand_in_place(saved_variance), stand_in_place(workspace),
             stand_in_place(reserve), hash_double(factor), hash_double(epsilon), workspace_size,
             reserve_size));
}

int cudnnBatchNormalizationBackwardEx(
    struct dnn *handle, int mode, int operations, const void *alpha, const void *beta,
    const void *scale_alpha, const void *scale_beta, const struct dnn_tensor *x_tensor,
    CUdeviceptr x, const struct dnn_tensor *y_tensor, CUdeviceptr y,
    const struct dnn_tensor *dy_tensor, CUdeviceptr dy, const struct dnn_tensor *dz_tensor,
    CUdeviceptr dz, const struct dnn_tensor *dx_tensor, CUdeviceptr dx,
    const struct dnn_tensor *scale_tensor, CUdeviceptr scale, CUdeviceptr bias, CUdeviceptr d_scale,
    CUdeviceptr d_bias, double epsilon, CUdeviceptr saved_mean, CUdeviceptr saved_variance,
    const void *activation, CUdeviceptr workspace, size_t workspace_size, CUdeviceptr reserve,
    size_t reserve_size)
{
    EXPECT(!activation);
    return stand_in_launch(
        handle->stream, dx, x,
        SALT(mode, operations, hash_scalar(x_tensor, alpha), hash_scalar(x_tensor, beta),
             hash_scalar(x_tensor, scale_alpha), hash_scalar(x_tensor, scale_beta),
             hash_tensor(x_tensor), hash_tensor(y_tensor), hash_tensor(dy_tensor),
             hash_tensor(dz_tensor), hash_tensor(dx_tensor), hash_tensor(scale_tensor),
             stand_in_place(y), stand_in_place(dy), stand_in_place(dz), stand_in_place(scale),
             stand_in_place(bias), stand_in_place(d_scale), stand_in_place(d_bias),
             stand_in_place(saved_mean), stand_in_place(saved_variance), stand_in_place(workspace),
             stand_in_place(reserve), hash_double(epsilon), workspace_size, reserve_size));
}
