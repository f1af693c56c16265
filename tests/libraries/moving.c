/* Usage: moving saxpy|matmul|convolution|workspace|pinned|bit_by_bit
 *
 * One call, again and again, with operands that keep moving. Each phase moves them in a way that
 * the phases before have not, so what was learnt in those would mislead. These need the stand-ins.
 */
#include "tests/libraries/matmul.h"
#include "tests/libraries/plans.h"
#include "tests/libraries/scenarios.h"
#include "tests/loader/programs/scenario.h"
#include "util/hash.h"

enum {
    PAGE = 4096,
    ARENA_SIZE = 2 * FAR_AWAY,
    NEAR_PAGES = 64,
};

struct placement {
    CUdeviceptr input, output, bias;
};

static const float one = 1;
static struct job job;
static struct blas *blas;
static struct dnn *dnn;
static struct dnn_descriptor *plan;
static CUdeviceptr arena; /* aligned to its size, so offsets have the same bits in every run */

static void start(void)
{
    job = job_create();
    CHECK(cuMemAlloc(&arena, (size_t)2 * ARENA_SIZE));
    arena += -arena % ARENA_SIZE;

    uint32_t *words = malloc(ARENA_SIZE);

    EXPECT(words != NULL);
    for (uint32_t i = 0; words && i < ARENA_SIZE / sizeof *words; i++)
        words[i] = (uint32_t)hash_mix(1, i);
    CHECK(cuMemcpyHtoD(arena, words, ARENA_SIZE));
    free(words);
    EXPECT(cublasCreate_v2(&blas) == 0 && cublasSetStream_v2(blas, job.stream) == 0);
    EXPECT(cudnnCreate(&dnn) == 0 && cudnnSetStream(dnn, job.stream) == 0);
    plan = new_plan(1);
    /* cgshim looks for the libraries once a program has made some launches. */
    job_repeat(job);
}

static CUdeviceptr any_page(void)
{
    static uint64_t random;

    random = hash_mix(random, 1);
    return arena + random % NEAR_PAGES * PAGE;
}

enum phase {
    AS_NEIGHBOURS,
    APART,
    IN_OTHER_QUARTERS,
    ON_PAGE_STARTS,
    IN_PLACE,
    ONE_MISALIGNED,
    WITH_FEWER_MISALIGNED,
    FAR,
    PHASES
};

_Static_assert((int)PHASES == (int)MOVING_PHASES, "");

/* An operand takes a quarter of a page, and only IN_PLACE lets two overlap. */
static struct placement place(enum phase phase, unsigned turn)
{
    struct placement at = {any_page() + BYTES, any_page() + (size_t)2 * BYTES,
                           any_page() + (size_t)NEAR_PAGES * PAGE};

    switch (phase) {
    case AS_NEIGHBOURS:
        at.output = at.input + BYTES;
        break;
    case IN_OTHER_QUARTERS:
        at.input += (size_t)(1 + turn % 2) * BYTES;
        at.output -= BYTES;
        break;
    case ON_PAGE_STARTS:
        at.input -= BYTES;
        break;
    case IN_PLACE:
        at.input = at.output;
        break;
    case ONE_MISALIGNED:
        at.input -= turn % 2 ? 4 : 16;
        at.output += turn % 2 ? 16 : 4;
        break;
    case WITH_FEWER_MISALIGNED:
        at.input -= 16;
        at.output += 16;
        break;
    case FAR:
        at.input += FAR_AWAY;
        break;
    default:
        break;
    }
    return at;
}

static void move(int (*call)(struct placement))
{
    start();
    for (enum phase phase = 0; phase < PHASES; phase++) {
        for (unsigned turn = 0; turn < MOVES; turn++) {
            struct placement at = place(phase, turn);

            EXPECT(call(at) == 0);
            job_absorb(job, at.output);
        }
        job_print(job);
    }
}

static int call_saxpy(struct placement at)
{
    return cublasSaxpy_v2(blas, 8, &one, at.input, 1, at.output, 1);
}

static int call_matmul(struct placement at)
{
    return multiply(blas, job.stream,
                    (struct product){&one, &one, at.input, arena, at.output, at.bias});
}

static int convolve(struct placement at, CUdeviceptr workspace)
{
    struct dnn_descriptor *pack;
    uint64_t pointers[] = {at.output, at.input, (uintptr_t)&one};

    EXPECT(cudnnBackendCreateDescriptor(VARIANT_PACK_DESCRIPTOR, &pack) == 0);
    EXPECT(cudnnBackendSetAttribute(pack, PACK_DATA_POINTERS, 0, 3, pointers) == 0);
    EXPECT(cudnnBackendSetAttribute(pack, PACK_WORKSPACE, 0, 1, &workspace) == 0);
    EXPECT(cudnnBackendFinalize(pack) == 0);

    int status = cudnnBackendExecute(dnn, plan, pack);

    EXPECT(cudnnBackendDestroyDescriptor(pack) == 0);
    return status;
}

static int call_convolution(struct placement at)
{
    return convolve(at, arena);
}

static int call_with_new_workspace(struct placement at)
{
    static size_t count;

    return convolve(at, arena + ARENA_SIZE - BYTES - 16 * count++);
}

static int call_on_pinned(struct placement at)
{
    static uint32_t *pinned;
    static size_t count;

    if (!pinned)
        pinned = new_pinned((size_t)PHASES * MOVES * BLOCK + WORDS);
    at.input = (uintptr_t)&pinned[count++ * BLOCK];
    return call_saxpy(at);
}

static void saxpy(void)
{
    move(call_saxpy);
}

static void matmul(void)
{
    move(call_matmul);
}

static void convolution(void)
{
    move(call_convolution);
}

static void workspace(void)
{
    move(call_with_new_workspace);
}

static void pinned(void)
{
    move(call_on_pinned);
}

/* After the recording, each call of the first pass changes an address bit that no other has. */
static void bit_by_bit(void)
{
    start();

    struct placement at = {.input = arena + BYTES, .output = arena + ARENA_SIZE - BYTES};

    EXPECT(call_saxpy(at) == 0 && call_saxpy(at) == 0);
    for (unsigned turn = 0; turn < 2 * MOVED_BITS; turn++) {
        at.input = arena + BYTES + ((size_t)2 * BYTES << turn % MOVED_BITS);
        EXPECT(call_saxpy(at) == 0);
    }
    job_absorb(job, at.output);
    job_print(job);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"saxpy", saxpy},
        {"matmul", matmul},
        {"convolution", convolution},
        {"workspace", workspace},
        {"pinned", pinned},
        {"bit_by_bit", bit_by_bit},
        {0},
    };

    return run_scenario(scenarios, argc, argv);
}
