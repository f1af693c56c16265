/* Hooks memory functions as UCX does: it moves a function's first instructions elsewhere, and
 * writes a jump over them. Like UCX, it knows few instructions. */
#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/loader/programs/client.h"

#ifdef __x86_64__
enum {
    MOVE_CONSTANT = 0xb8, /* the low three bits are the register */
    MOVE_CONSTANT_SIZE = 5,
    JUMP_SIZE = 12,
};

static bool moves_constant(const unsigned char *code)
{
    return (*code & ~7) == MOVE_CONSTANT;
}

static void write_jump(unsigned char *at, const void *to)
{
    unsigned char through_rax[JUMP_SIZE] = {0x48, MOVE_CONSTANT, [10] = 0xff, 0xe0};

    memcpy(through_rax + 2, &to, sizeof to);
    memcpy(at, through_rax, sizeof through_rax);
}
#else
enum {
    MOVE_CONSTANT_SIZE = 4,
    JUMP_SIZE = 16,
};

/* movz, of either width. */
static bool moves_constant(const unsigned char *code)
{
    return (code[3] & 0x7f) == 0x52 && (code[2] & 0x80);
}

static void write_jump(unsigned char *at, const void *to)
{
    const uint32_t through_x15[] = {0x5800004f, 0xd61f01e0}; /* ldr x15, . + 8; br x15 */

    memcpy(at, through_x15, sizeof through_x15);
    memcpy(at + sizeof through_x15, &to, sizeof to);
}
#endif

static __typeof__(cuMemFree) *moved_free;
static int frees_seen;

static CUresult count_free(CUdeviceptr address)
{
    frees_seen++;
    return moved_free(address);
}

/* The length of the whole instructions that a jump would cover, or 0 if one is unknown. */
static size_t movable_length(const unsigned char *code)
{
    size_t length = 0;

    for (; length < JUMP_SIZE; length += MOVE_CONSTANT_SIZE)
        if (!moves_constant(code + length))
            return 0;
    return length;
}

/* Returns a function that does what `code` did. */
static void *patch(unsigned char *code, const void *hook)
{
    const int anything = PROT_READ | PROT_WRITE | PROT_EXEC;
    size_t length = movable_length(code);
    size_t into_page = (uintptr_t)code % (size_t)getpagesize();
    unsigned char *moved = mmap(NULL, 64, anything, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(moved != MAP_FAILED && mprotect(code - into_page, into_page + length, anything) == 0);
    memcpy(moved, code, length);
    write_jump(moved + length, code + length);
    write_jump(code, hook);
    __builtin___clear_cache((char *)moved, (char *)moved + length + JUMP_SIZE);
    __builtin___clear_cache((char *)code, (char *)code + JUMP_SIZE);
    return moved;
}

/* The simulated driver's own functions begin as the compiler likes, so they are left alone. */
static bool is_interposed(const void *function)
{
    Dl_info info;

    return function && dladdr(function, &info) && !strstr(info.dli_fname, "libcuda.so");
}

int main(void)
{
    static const char *const hooked[] = {
        "cuMemAlloc",      "cuMemAlloc_v2",      "cuMemAllocManaged",       "cuMemAllocPitch",
        "cuMemAllocAsync", "cuMemAllocPitch_v2", "cuMemAllocFromPoolAsync", "cuMemMap",
        "cuMemFree",       "cuMemFree_v2",       "cuMemFreeHost",           "cuMemFreeAsync",
        "cuMemUnmap",      "cuLibraryGetGlobal", "cuModuleGetGlobal_v2",
    };
    struct client client;
    void *driver = open_driver(RTLD_GLOBAL);
    __typeof__(cuGetProcAddress) *get_address = dlsym(driver, "cuGetProcAddress_v2");
    __typeof__(cuMemFree) *runtimes_free;
    void *exported_free = dlsym(driver, "cuMemFree_v2");
    CUdeviceptr scratch;

    /* The runtime has its pointers before UCX is loaded, and its calls must be seen too. */
    CHECK_CUDA(get_address("cuMemFree", (void **)&runtimes_free, 3020, 0, NULL));
    client_find_in(&client, driver);
    client_start(&client);
    for (size_t i = 0; i < sizeof hooked / sizeof *hooked; i++) {
        const void *function = dlsym(RTLD_DEFAULT, hooked[i]);

        CHECK(!is_interposed(function) || movable_length(function) > 0);
    }
    if (is_interposed(exported_free))
        moved_free = patch(exported_free, count_free);

    CHECK_CUDA(client.allocate(&scratch, 1));
    client_loop(&client);
    client_launch_step(&client);
    CHECK_CUDA(runtimes_free(scratch));
    CHECK(frees_seen == is_interposed(exported_free));
    printf("checksum %08x\n", client_checksum(&client));
    return 0;
}
