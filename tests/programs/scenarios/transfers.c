/* Memsets and copies among launches. */
#include "tests/programs/scenarios.h"

void transfers_memsets(void)
{
    struct job job = job_create();
    CUdeviceptr targets[] = {new_buffer(1), new_buffer(2)};
    FOR_STEPS (job, step) {
        CUdeviceptr target = targets[step / 3 % 2];
        size_t varying = step % 7;
        job_chain(job_with(job, target), step);
        CHECK(cuMemsetD8Async(target + varying, step, 9 + varying, job.stream));
        job_absorb(job, target);
        CHECK(cuMemsetD16Async(target + 2 * varying, 0x8000 + step, 33, job.stream));
        job_absorb(job, target);
        CHECK(cuMemsetD32Async(target + 64, ~step, 100 - varying, job.stream));
        CHECK(cuMemsetD32Async(target, step, 0, job.stream));
        job_absorb(job, target);
    }
    job_print(job);
}

void transfers_pitched_memset(void)
{
    enum {
        ROWS = 8
    };
    struct job job = job_create();
    CUdeviceptr image;
    size_t pitch;
    CHECK(cuMemAllocPitch(&image, &pitch, BYTES, ROWS, sizeof(uint32_t)));
    CHECK(cuMemsetD2D32Async(image, pitch, 0, WORDS, ROWS, job.stream));
    FOR_STEPS (job, step) {
        job_chain(job_with(job, image + step % ROWS * pitch), step);
        CHECK(cuMemsetD2D32Async(image, pitch, step, 5, ROWS, job.stream));
        for (size_t row = 0; row < ROWS; row++)
            job_absorb(job, image + row * pitch);
    }
    job_print(job);
}

static void copy_through(struct job job, CUdeviceptr scratch, uint32_t step)
{
    size_t part = BYTES / 4 + step % 5;
    CHECK(cuMemcpyDtoDAsync(scratch, job.data, BYTES, job.stream));
    job_chain(job, step);
    CHECK(cuMemcpyAsync(scratch + step % 3, job.data + BYTES / 2, part, job.stream));
    job_absorb(job, scratch);
}

void transfers_device_copies(void)
{
    struct job job = job_create();
    CUdeviceptr scratch[] = {new_buffer(1), new_buffer(2)};
    FOR_STEPS (job, step) {
        copy_through(job, scratch[step / 2 % 2], step);
    }
    job_print(job);
}

/* A copy node that was made for plain memory refuses to be pointed at a pool's. */
void transfers_pool_copies(void)
{
    struct job job = job_create();
    CUdeviceptr scratch[3] = {new_buffer(1)};
    CHECK(cuMemAllocAsync(&scratch[1], BYTES, job.stream));
    CHECK(cuMemAllocAsync(&scratch[2], BYTES, job.stream));
    FOR_STEPS (job, step) {
        copy_through(job, scratch[step < STEPS / 2 ? 0 : step % 3], step);
    }
    job_print(job);
}

void transfers_pageable_source_reused(void)
{
    enum {
        LARGE = 256 * 1024
    };
    static unsigned char source[LARGE + 1];
    static const size_t sizes[] = {4, 100, BYTES, LARGE};
    struct job job = job_create();
    CUdeviceptr input;
    CHECK(cuMemAlloc(&input, LARGE));
    CHECK(cuMemsetD8Async(input, 0, LARGE, job.stream));
    FOR_STEPS (job, step) {
        size_t size = sizes[step % 4];
        job_chain(job_with(job, input), step);
        memset(source + 1, (int)step, size);
        if (step % 3)
            CHECK(cuMemcpyHtoDAsync(input, source + 1, size, job.stream));
        else
            CHECK(cuMemcpyAsync(input, (uintptr_t)(source + 1), size, job.stream));
        memset(source + 1, 0xEE, size);
        job_absorb(job, input);
    }
    job_print(job);
}

/* The driver may go by the addresses and not by the call's name. The host cannot read this one. */
void transfers_upload_from_device_address(void)
{
    struct job job = job_create();
    const void *source = (const void *)(uintptr_t)new_buffer(2);
    CUdeviceptr input = new_buffer(1);
    new_pinned(1); /* so that uploads are searched for pointers */
    FOR_STEPS (job, step)
        job_chain(job, step);
    printf("async: %d\n", cuMemcpyHtoDAsync(input, source, 64, job.stream));
    job_sync(job);
    printf("blocking: %d\n", cuMemcpyHtoD(input, source, 64));
    CHECK(cuCtxSynchronize());
    job_absorb(job, input);
    job_print(job);
}

/* A pinned source is read in stream order, so it shows what the kernels before it wrote. */
void transfers_pinned_source_read_late(void)
{
    struct job job = job_create();
    uint32_t *source = new_pinned(WORDS);
    CUdeviceptr input = new_buffer(1);
    FOR_STEPS (job, step) {
        job_chain(job_with(job, (uintptr_t)source), step);
        CHECK(cuMemcpyHtoDAsync(input, source, BYTES, job.stream));
        job_absorb(job, input);
    }
    job_print(job);
}

void transfers_downloads(void)
{
    struct job job = job_create();
    uint32_t *pinned = new_pinned(WORDS);
    uint32_t pageable[WORDS];
    uint32_t hash = 0;
    FOR_STEPS (job, step) {
        job_chain(job, step);
        CHECK(cuMemcpyDtoHAsync(pinned, job.data, BYTES, job.stream));
        job_chain(job, 1);
        if (step % 2)
            CHECK(cuMemcpyDtoHAsync(pageable, job.data, BYTES, job.stream));
        else
            CHECK(cuMemcpyAsync((uintptr_t)pageable, job.data, BYTES, job.stream));
        hash = hash_words(hash_words(hash, pageable, WORDS), pinned, WORDS);
    }
    printf("seen: %08x\n", hash);
}

void transfers_blocking(void)
{
    struct job job = job_on(job_create(), NULL);
    uint32_t seen = 0;
    FOR_STEPS (job, step) {
        job_chain(job, seen);
        CHECK(cuMemsetD32(job.data + 4, step, 3));
        job_chain(job, 1);
        CHECK(cuMemcpyDtoD(job.data, job.data + 64, 32));
        job_chain(job, 2);
        CHECK(cuMemcpyHtoD(job.data + 128, &step, sizeof step));
        job_chain(job, 3);
        CHECK(cuMemcpyDtoH(&seen, job.data, sizeof seen));
    }
    job_print(job);
}
