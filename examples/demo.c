/* A small CUDA program that knows nothing of cgshim: heat spreads over a plate, by Jacobi sweeps.
 * It needs no CUDA toolkit to run, only a driver.
 *
 *     demo [STEPS]
 */
#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    SIDE = 64,
    CELLS = SIDE * SIDE,
    BLOCK = 256,
    SWEEPS_PER_STEP = 200,
    DEFAULT_STEPS = 200
};
enum {
    EXIT_USAGE = 2,
    EXIT_NO_GPU = 3
};

/* Each inner cell of `next` becomes the mean of its four neighbours in `field`. */
static const char jacobi_ptx[] =
    ".version 6.0\n"
    ".target sm_50\n"
    ".address_size 64\n"
    ".visible .entry demo_jacobi(.param .u64 next, .param .u64 field, .param .u32 side)\n"
    "{\n"
    "    .reg .u32 %side, %block, %threads, %cell, %x, %y, %inner;\n"
    "    .reg .u64 %to, %from, %offset, %row, %near;\n"
    "    .reg .f32 %sum, %value;\n"
    "    .reg .pred %outside;\n"
    "    ld.param.u32 %side, [side];\n"
    "    mov.u32 %block, %ctaid.x;\n"
    "    mov.u32 %threads, %ntid.x;\n"
    "    mov.u32 %cell, %tid.x;\n"
    "    mad.lo.u32 %cell, %block, %threads, %cell;\n"
    "    rem.u32 %x, %cell, %side;\n"
    "    div.u32 %y, %cell, %side;\n"
    "    sub.u32 %x, %x, 1;\n"
    "    sub.u32 %y, %y, 1;\n"
    "    sub.u32 %inner, %side, 2;\n"
    "    setp.ge.u32 %outside, %x, %inner;\n"
    "    setp.ge.or.u32 %outside, %y, %inner, %outside;\n"
    "    @%outside ret;\n"
    "    mul.wide.u32 %offset, %cell, 4;\n"
    "    mul.wide.u32 %row, %side, 4;\n"
    "    ld.param.u64 %from, [field];\n"
    "    add.u64 %from, %from, %offset;\n"
    "    ld.f32 %sum, [%from+-4];\n"
    "    ld.f32 %value, [%from+4];\n"
    "    add.rn.f32 %sum, %sum, %value;\n"
    "    sub.u64 %near, %from, %row;\n"
    "    ld.f32 %value, [%near];\n"
    "    add.rn.f32 %sum, %sum, %value;\n"
    "    add.u64 %near, %from, %row;\n"
    "    ld.f32 %value, [%near];\n"
    "    add.rn.f32 %sum, %sum, %value;\n"
    "    mul.rn.f32 %sum, %sum, 0.25;\n"
    "    ld.param.u64 %to, [next];\n"
    "    add.u64 %to, %to, %offset;\n"
    "    st.f32 [%to], %sum;\n"
    "    ret;\n"
    "}\n";

/* The driver functions in use, each with the CUDA version of its ABI. */
#define DRIVER_FUNCTIONS(X)         \
    X(Init, 2000)                   \
    X(GetErrorName, 6000)           \
    X(DeviceGet, 2000)              \
    X(DeviceGetName, 2000)          \
    X(DevicePrimaryCtxRetain, 7000) \
    X(CtxSetCurrent, 4000)          \
    X(CtxSynchronize, 2000)         \
    X(ModuleLoadData, 2000)         \
    X(ModuleGetFunction, 2000)      \
    X(MemAlloc, 3020)               \
    X(MemcpyHtoD, 3020)             \
    X(MemcpyDtoH, 3020)             \
    X(LaunchKernel, 4000)

static struct {
#define DECLARE(name, version) PFN_cu##name##_v##version name;
    DRIVER_FUNCTIONS(DECLARE)
} cu;

static _Noreturn void no_gpu(const char *why)
{
    fprintf(stderr, "demo: %s\n", why);
    exit(EXIT_NO_GPU);
}

static void check(CUresult result, const char *call)
{
    if (result == CUDA_SUCCESS)
        return;
    const char *name = NULL;
    cu.GetErrorName(result, &name);
    fprintf(stderr, "demo: %s failed with %s\n", call, name ? name : "an unknown error");
    exit(EXIT_FAILURE);
}

#define CALL(name, ...) check(cu.name(__VA_ARGS__), "cu" #name)

static void *look_up(void *driver, const char *name, int version)
{
    PFN_cuGetProcAddress_v11030 get =
        (PFN_cuGetProcAddress_v11030)dlsym(driver, "cuGetProcAddress");
    void *function = NULL;
    if (!get || get(name, &function, version, CU_GET_PROC_ADDRESS_DEFAULT) || !function)
        no_gpu("the NVIDIA driver is too old, or is only a stub");
    return function;
}

static void open_gpu(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver)
        no_gpu("no NVIDIA driver: libcuda.so.1 was not found");
#define LOOK_UP(name, version) \
    cu.name = (PFN_cu##name##_v##version)look_up(driver, "cu" #name, version);
    DRIVER_FUNCTIONS(LOOK_UP)

    CUdevice device;
    if (cu.Init(0) != CUDA_SUCCESS || cu.DeviceGet(&device, 0) != CUDA_SUCCESS)
        no_gpu("the NVIDIA driver found no GPU");
    char name[128];
    CUcontext context;
    CALL(DeviceGetName, name, sizeof name, device);
    CALL(DevicePrimaryCtxRetain, &context, device);
    CALL(CtxSetCurrent, context);
    fprintf(stderr, "device: %s\n", name);
}

/* Cold, but for one hot edge. */
static CUdeviceptr new_plate(void)
{
    float cells[CELLS] = {0};
    for (int x = 0; x < SIDE; x++)
        cells[x] = 100;
    CUdeviceptr plate;
    CALL(MemAlloc, &plate, sizeof cells);
    CALL(MemcpyHtoD, plate, cells, sizeof cells);
    return plate;
}

/* Leaves the result in plates[0]. */
static void solve(CUfunction jacobi, CUdeviceptr plates[2], long steps)
{
    unsigned side = SIDE;
    for (long step = 0; step < steps; step++) {
        for (int sweep = 0; sweep < SWEEPS_PER_STEP; sweep++) {
            void *arguments[] = {&plates[1 - sweep % 2], &plates[sweep % 2], &side};
            CALL(LaunchKernel, jacobi, CELLS / BLOCK, 1, 1, BLOCK, 1, 1, 0, NULL, arguments, NULL);
        }
        check(cu.CtxSynchronize(), "cuCtxSynchronize");
    }
}

/* FNV-1a over the bits of every cell. */
static uint64_t checksum(CUdeviceptr plate)
{
    uint32_t cells[CELLS];
    CALL(MemcpyDtoH, cells, plate, sizeof cells);
    uint64_t sum = 0xcbf29ce484222325;
    for (int i = 0; i < CELLS; i++)
        sum = (sum ^ cells[i]) * 0x100000001b3;
    return sum;
}

static long long microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

static long steps_asked(int argc, char **argv)
{
    if (argc == 1)
        return DEFAULT_STEPS;
    long steps = 0;
    const char *digit = argv[1];
    for (; *digit >= '0' && *digit <= '9' && steps < 100000000; digit++)
        steps = steps * 10 + (*digit - '0');
    if (argc > 2 || *digit || steps == 0) {
        fprintf(stderr, "usage: demo [STEPS]\nEach step is %d launches; the default is %d steps.\n",
                SWEEPS_PER_STEP, DEFAULT_STEPS);
        exit(EXIT_USAGE);
    }
    return steps;
}

int main(int argc, char **argv)
{
    long steps = steps_asked(argc, argv);
    open_gpu();
    CUmodule module;
    CUfunction jacobi;
    CALL(ModuleLoadData, &module, jacobi_ptx);
    CALL(ModuleGetFunction, &jacobi, module, "demo_jacobi");
    CUdeviceptr plates[2] = {new_plate(), new_plate()};

    long long start = microseconds();
    solve(jacobi, plates, steps);
    fprintf(stderr, "loop_us: %lld\n", microseconds() - start);
    printf("checksum: %016" PRIx64 "\n", checksum(plates[0]));
    return EXIT_SUCCESS;
}
