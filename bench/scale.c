/* Millions of tiny launches, in steps that end with a sync. scale.py drives it.
 *
 *     scale repeating|never_repeating|drifting|fragmented
 *
 * Each line of input is a number of steps to run, or "idle". Each is answered by a line of JSON.
 * A drifting program repeats each step a few times and never again, which churns a graph cache.
 * A fragmented one also makes a call that is never held after every few launches, so its graphs are
 * small.
 */
#include <cuda.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    STEP_LAUNCHES = 1000,
    GROUP_LAUNCHES = 10,
    GROUPS = STEP_LAUNCHES / GROUP_LAUNCHES,
    KERNELS = 16,
    WORDS = 32,
    DRIFT_STEPS = 8,
    FRAGMENT_LAUNCHES = 5,
    EXIT_USAGE = 2
};

/* The twin of `stir` in tests/programs/kernels, which the simulated driver runs in its place. */
static const char stir_ptx[] =
    ".version 6.0\n"
    ".target sm_50\n"
    ".address_size 64\n"
    ".visible .entry NAME__(.param .u64 data, .param .u32 count, .param .u32 salt)\n"
    "{\n"
    "    .reg .u32 %index, %word, %other;\n"
    "    .reg .u64 %at;\n"
    "    ld.param.u64 %at, [data];\n"
    "    mov.u32 %index, %tid.x;\n"
    "    mad.wide.u32 %at, %index, 4, %at;\n"
    "    ld.u32 %word, [%at];\n"
    "    ld.param.u32 %other, [salt];\n"
    "    xor.b32 %word, %word, %other;\n"
    "    mad.lo.u32 %word, %word, 0x9E3779B1, 0x7F4A7C15;\n"
    "    shr.u32 %other, %word, 15;\n"
    "    xor.b32 %word, %word, %other;\n"
    "    st.u32 [%at], %word;\n"
    "    ret;\n"
    "}\n";

static CUfunction kernels[KERNELS];
static CUdeviceptr words;
static CUdeviceptr fragment_end; /* only in a fragmented program */

static _Noreturn void fail(const char *what, int code)
{
    fprintf(stderr, "scale: %s failed (%d)\n", what, code);
    exit(EXIT_FAILURE);
}

static void *look_up(const char *name)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    void *function = driver ? dlsym(driver, name) : NULL;
    if (!function)
        fail("loading the NVIDIA driver", 0);
    return function;
}

/* The second level lets cuda.h rename a function to its current ABI. */
#define SYMBOL_NAME(function) #function
#define CALL(function, ...)                                                             \
    do {                                                                                \
        static __typeof__(function) *found;                                             \
        found = found ? found : (__typeof__(function) *)look_up(SYMBOL_NAME(function)); \
        CUresult result = found(__VA_ARGS__);                                           \
        if (result != CUDA_SUCCESS)                                                     \
            fail(#function, result);                                                    \
    } while (0)

static void open_gpu(void)
{
    CUcontext context;
    CALL(cuInit, 0);
    CALL(cuDevicePrimaryCtxRetain, &context, 0);
    CALL(cuCtxSetCurrent, context);
}

/* Under a name of its own: kernels of one name would count as the same kernel. */
static void load_kernel(int number)
{
    char name[] = {'s', 't', 'i', 'r', '$', (char)('a' + number), '\0'};
    char text[sizeof stir_ptx];
    CUmodule module;
    memcpy(text, stir_ptx, sizeof text);
    memcpy(strstr(text, "NAME__"), name, sizeof name - 1);
    CALL(cuModuleLoadData, &module, text);
    CALL(cuModuleGetFunction, &kernels[number], module, name);
}

static void prepare(void)
{
    open_gpu();
    for (int i = 0; i < KERNELS; i++)
        load_kernel(i);
    CALL(cuMemAlloc, &words, WORDS * sizeof(uint32_t));
    CALL(cuMemsetD32, words, 0, WORDS);
}

static double nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
}

/* When each group of the latest step began, and when the last ended. */
static double group_starts[GROUPS + 1];

/* The seed settles the kernels and their arguments. */
static void launch_step(uint64_t seed)
{
    uint32_t count = WORDS;
    for (int i = 0; i < STEP_LAUNCHES; i++) {
        if (i % GROUP_LAUNCHES == 0)
            group_starts[i / GROUP_LAUNCHES] = nanoseconds(CLOCK_MONOTONIC);
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        uint32_t salt = seed >> 32;
        void *arguments[] = {&words, &count, &salt};
        CALL(cuLaunchKernel, kernels[seed >> 60], 1, 1, 1, WORDS, 1, 1, 0, NULL, arguments, NULL);
        if (fragment_end && i % FRAGMENT_LAUNCHES == 0)
            CALL(cuStreamWriteValue32, NULL, fragment_end, 0, 0);
    }
    group_starts[GROUPS] = nanoseconds(CLOCK_MONOTONIC);
}

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The few groups in which the caller sends a batch, or waits for one, do not move the median. */
static double usual_launch_ns(void)
{
    double times[GROUPS];
    for (int i = 0; i < GROUPS; i++)
        times[i] = group_starts[i + 1] - group_starts[i];
    qsort(times, GROUPS, sizeof *times, compare_times);
    return times[GROUPS / 2] / GROUP_LAUNCHES;
}

static uint32_t checksum(void)
{
    uint32_t copy[WORDS];
    uint32_t sum = 0;
    CALL(cuMemcpyDtoH, copy, words, sizeof copy);
    for (int i = 0; i < WORDS; i++)
        sum = sum * 31 + copy[i];
    return sum;
}

static long resident_kb(void)
{
    static const char label[] = "VmRSS:";
    char line[256];
    long kb = 0;
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        fail("reading /proc", 0);
    while (fgets(line, sizeof line, status))
        if (strncmp(line, label, strlen(label)) == 0)
            kb = strtol(line + strlen(label), NULL, 10);
    fclose(status);
    return kb;
}

static void run_steps(long first, long end, long repeats)
{
    double in_calls = 0;
    double start = nanoseconds(CLOCK_MONOTONIC);
    for (long step = first; step < end; step++) {
        launch_step(step / repeats);
        in_calls += group_starts[GROUPS] - group_starts[0];
        CALL(cuStreamSynchronize, NULL);
    }
    double elapsed = nanoseconds(CLOCK_MONOTONIC) - start;
    double launches = (double)(end - first) * STEP_LAUNCHES;
    printf("{\"launches\": %ld, \"ns\": %.1f, \"caller_ns\": %.1f, \"usual_ns\": %.1f, "
           "\"resident_kb\": %ld, \"checksum\": %" PRIu32 "}\n",
           end * STEP_LAUNCHES, elapsed / launches, in_calls / launches, usual_launch_ns(),
           resident_kb(), checksum());
}

/* No sync follows the last step, so whatever is held must leave by itself. */
static void idle(void)
{
    launch_step(0);
    nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
    double start = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    sleep(1);
    printf("{\"idle_cores\": %.6f}\n", (nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - start) / 1e9);
}

/* How many steps in a row are alike; 0 for an unknown kind. */
static long repeats_of(const char *kind)
{
    if (strcmp(kind, "repeating") == 0)
        return LONG_MAX;
    if (strcmp(kind, "drifting") == 0 || strcmp(kind, "fragmented") == 0)
        return DRIFT_STEPS;
    return strcmp(kind, "never_repeating") == 0;
}

static _Noreturn void usage(void)
{
    fprintf(stderr, "usage: scale repeating|never_repeating|drifting|fragmented\n"
                    "Each line of input is a number of steps to run, or \"idle\".\n");
    exit(EXIT_USAGE);
}

int main(int argc, char **argv)
{
    long repeats = argc == 2 ? repeats_of(argv[1]) : 0;
    if (!repeats)
        usage();
    prepare();
    if (strcmp(argv[1], "fragmented") == 0)
        CALL(cuMemAlloc, &fragment_end, sizeof(uint32_t));
    long done = 0;
    for (char line[32]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        long steps = strtol(line, NULL, 10);
        if (strcmp(line, "idle\n") == 0)
            idle();
        else if (steps > 0)
            run_steps(done, done + steps, repeats);
        else
            usage();
        done += steps;
    }
    return EXIT_SUCCESS;
}
