/* The ways to load code. Kernels are replayed only if their image can be found and read. */
#include <sys/mman.h>

#include "tests/programs/scenarios.h"

enum {
    PAGE = 64 << 10 /* the largest that Linux has */
};

static const char twins[] = ".version 8.0\n.target sm_90\n"
                            ".entry stir() { ret; }\n.entry twist() { ret; }\n";

static void repeat_and_print(struct job job)
{
    job_repeat(job);
    job_print(job);
}

static CUlibrary load_preserved(const void *image)
{
    CUlibrary library;
    CUlibraryOption option = CU_LIBRARY_BINARY_IS_PRESERVED;
    CHECK(cuLibraryLoadData(&library, image, NULL, NULL, 0, &option, (void *[]){(void *)1}, 1));
    return library;
}

static CUfunction kernel_in(CUlibrary library, const char *name)
{
    CUkernel kernel;
    CHECK(cuLibraryGetKernel(&kernel, library, name));
    return (CUfunction)kernel;
}

static struct job job_of_library(CUlibrary library)
{
    struct job job = job_create();
    job.stir = kernel_in(library, "stir");
    job.twist = kernel_in(library, "twist");
    return job;
}

void images_from_file(void)
{
    struct job job = job_create();
    CHECK(cuModuleLoad(&job.module, image_path("kernels.fatbin")));
    job.stir = job_kernel(job, "stir");
    job.twist = job_kernel(job, "twist");
    repeat_and_print(job);
}

void images_with_options(void)
{
    struct job job = job_create();
    CUjit_option option = CU_JIT_LOG_VERBOSE;
    CHECK(cuModuleLoadDataEx(&job.module, kernel_image(), 1, &option, (void *[]){NULL}));
    job.stir = job_kernel(job, "stir");
    job.twist = job_kernel(job, "twist");
    repeat_and_print(job);
}

void images_library_from_file(void)
{
    CUlibrary library;
    open_device(0);
    CHECK(cuLibraryLoadFromFile(&library, image_path("kernels.fatbin"), NULL, NULL, 0, NULL, NULL,
                                0));
    repeat_and_print(job_of_library(library));
}

void images_kernels_of_library(void)
{
    open_device(0);
    repeat_and_print(job_of_library(load_preserved(kernel_image())));
}

void images_functions_of_library(void)
{
    struct job job = job_create();
    CHECK(cuKernelGetFunction(&job.stir,
                              (CUkernel)kernel_in(load_preserved(kernel_image()), "stir")));
    CHECK(cuLibraryGetModule(&job.module, load_preserved(kernel_image())));
    job.twist = job_kernel(job, "twist");
    repeat_and_print(job);
}

static char *map_twins(size_t size)
{
    char *text =
        mmap(NULL, size + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(text != MAP_FAILED && mprotect(text + size, PAGE, PROT_NONE) == 0);
    return memcpy(memset(text, ' ', size), twins, strlen(twins));
}

void images_freed_after_loading(void)
{
    struct job job = job_create();
    char *text = map_twins(PAGE);
    text[PAGE - 1] = '\0';
    job_load_image(&job, text);
    EXPECT(munmap(text, PAGE) == 0);
    repeat_and_print(job);
}

/* It is read in the background, so the first ones are unloaded while that goes on. */
void images_large(void)
{
    const size_t size = 8 << 20;
    open_device(0);
    for (int round = 0; round < 4; round++) {
        char *text = map_twins(size);
        text[size - 1] = '\0';
        CUlibrary library = load_preserved(text);
        struct job job = job_of_library(library);
        job_chain(job, 0);
        job_print(job);
        if (round == 3) {
            sleep(1);
            repeat_and_print(job);
        }
        CHECK(cuLibraryUnload(library));
        EXPECT(munmap(text, size) == 0);
    }
}

/* The text runs into a page that cannot be read. */
void images_cut_short(void)
{
    struct job job = job_create();
    job_load_image(&job, map_twins(PAGE));
    repeat_and_print(job);
}

void images_of_unknown_kind(void)
{
    struct job job = job_create();
    job_load_image(&job, "Only the simulated driver takes this for an image.");
    repeat_and_print(job);
}

void images_trusted(void)
{
    images_of_unknown_kind();
}
