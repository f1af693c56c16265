/* Inputs that arrive 4 bytes past alignment. */
#include "tests/programs/findings/findings.h"

enum {
    SHIFT = 4,
    QUADS = BYTES / sizeof(struct quad),
    SMALL = 2 * BYTES,
    LARGE = 2 << 20
};

typedef void launcher(struct job job, CUdeviceptr input);

static uint32_t hash_buffer(uint32_t hash, CUdeviceptr buffer)
{
    uint32_t words[WORDS];
    CHECK(cuMemcpyDtoH(words, buffer, BYTES));
    return hash_words(hash, words, WORDS);
}

/* The later steps take another input, which starts `shift` bytes into its allocation. */
static uint32_t run(struct job job, launcher *launch, size_t bytes, size_t shift)
{
    CUdeviceptr early = new_buffer_at(bytes, 0, 1);
    CUdeviceptr late = new_buffer_at(bytes, shift, 2) + shift;
    job.data = new_buffer(3);
    for (uint32_t step = 0; step < SHORT_RUN; step++) {
        launch(job, step < CHANGE_AT ? early : late);
        job_chain(job, step);
        job_sync(job);
    }
    return hash_buffer(hash_buffer(0, job.data), late);
}

static void read_quads(struct job job, CUdeviceptr input)
{
    LAUNCH(job, job_kernel(job, "absorb_quads"), &job.data, &input, U32(QUADS));
}

static void write_quads(struct job job, CUdeviceptr input)
{
    LAUNCH(job, job_kernel(job, "stir_quads"), &input, U32(QUADS), U32(5));
}

static void write_through_alias(struct job job, CUdeviceptr input)
{
    struct padded alias = {.data = (uint32_t *)input, .count = WORDS};
    LAUNCH(job, job_kernel(job, "absorb_twice"), &input, &alias);
}

/* ALIGNED=1 gives the answer to compare with. */
static void print_result(launcher *launch, size_t bytes)
{
    printf("result: %08x\n", run(job_create(), launch, bytes, getenv("ALIGNED") ? 0 : SHIFT));
}

void realign_read(void)
{
    print_result(read_quads, SMALL);
}

void realign_write(void)
{
    print_result(write_quads, SMALL);
}

void realign_large(void)
{
    print_result(job_absorb, LARGE);
}

void realign_aliased(void)
{
    print_result(write_through_alias, SMALL);
}
