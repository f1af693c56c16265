/* Reaches the driver by asking for its functions, as the CUDA runtime and libraries do. */
#include <cudaTypedefs.h>
#include <dlfcn.h>

#include "tests/loader/programs/client.h"
#include "tests/loader/programs/scenario.h"
#include "tests/sim/future.h"

static struct client client;
static void *driver;
static PFN_cuGetProcAddress_v11030 get_address_v1;
static PFN_cuGetProcAddress_v12000 get_address_v2;

static void *ask(const char *name, int version, cuuint64_t flags)
{
    void *function = NULL;

    if (get_address_v2)
        CHECK_CUDA(get_address_v2(name, &function, version, flags, NULL));
    else
        CHECK_CUDA(get_address_v1(name, &function, version, flags));
    CHECK(function);
    return function;
}

/* Asks for each function at its own version, or at `oldest` if that is later. */
static void ask_for_all(int oldest)
{
#define ASK(field, name, version) \
    client.field = ask(#name, oldest > (version) ? oldest : (version), 0);
    CLIENT_FUNCTIONS(ASK)
}

static void open_get_address(void)
{
    driver = open_driver(RTLD_LOCAL);
    get_address_v2 = dlsym(driver, "cuGetProcAddress_v2");
}

/* Leaves the last step's launches held. */
static void start_and_warm_up(void)
{
    open_get_address();
    ask_for_all(0);
    client_start(&client);
    client_loop(&client);
    client_launch_step(&client);
}

static void by_handle(void)
{
    client_find_in(&client, open_driver(RTLD_LOCAL));
    client_run(&client);
}

static void by_default_scope(void)
{
    open_driver(RTLD_GLOBAL);
    client_find_in(&client, RTLD_DEFAULT);
    client_run(&client);
}

static void by_next_scope(void)
{
    open_driver(RTLD_GLOBAL);
    client_find_in(&client, RTLD_NEXT);
    client_run(&client);
}

static void by_address_v1(void)
{
    get_address_v1 = dlsym(open_driver(RTLD_LOCAL), "cuGetProcAddress");
    ask_for_all(0);
    client_run(&client);
}

/* The runtime's way: an empty name first, then cuGetProcAddress of itself, and on through that. */
static void by_address_v2(void)
{
    void *nothing = NULL;

    open_get_address();
    printf("empty name: %d\n", get_address_v2("", &nothing, 0, 0, NULL));
    CHECK(!nothing);
    get_address_v2 = ask("cuGetProcAddress", 12000, 0);
    ask_for_all(0);
    client_run(&client);
}

static void by_address_v1_from_v2(void)
{
    open_get_address();
    get_address_v1 = ask("cuGetProcAddress", 11030, 0);
    get_address_v2 = NULL;
    ask_for_all(0);
    client_run(&client);
}

static void by_future_version(void)
{
    open_get_address();
    ask_for_all(FUTURE_VERSION);
    client_run(&client);
}

static void print_answer(const char *name, int version, cuuint64_t flags)
{
    CUdriverProcAddressQueryResult status = 99;
    void *function = NULL;
    CUresult result = get_address_v2(name, &function, version, flags, &status);

    printf("%s: result %d, status %d, %s\n", name ? name : "no name", result, status,
           function ? "found" : "not found");
}

static void odd_requests(void)
{
    open_get_address();
    print_answer("cuLaunchKernel", 4000, 0);
    print_answer("cuNoSuchFunction", 12000, 0);
    print_answer("cuLaunchKernelEx", 4000, 0);
    print_answer("cuLaunchKernel_ptsz", 12000, 0);
    print_answer("cuLaunchKernel", 99000, 0);
    print_answer("cuLaunchKernel", 4000, 64);
    print_answer("", 0, 0);
    print_answer(NULL, 12000, 0);
    printf("no pointer: %d\n", get_address_v2("cuInit", NULL, 2000, 0, NULL));
    CHECK(!dlsym(driver, "cuNoSuchFunction") && strstr(dlerror(), "cuNoSuchFunction"));
    CHECK(!dlsym(driver, "cuMemcpy3DPeerAsync") &&
          dlerror()); /* we export it; the driver lacks it */
}

/* The old cuCtxSynchronize takes nothing, so it must not mind what the new one would refuse. */
static void two_abis(void)
{
    start_and_warm_up();

    PFN_cuCtxSynchronize_v13000 old_abi = ask("cuCtxSynchronize", 2000, 0);
    PFN_cuCtxSynchronize_v13000 new_abi = ask("cuCtxSynchronize", 13000, 0);
    CUcontext not_a_context = (CUcontext)client.kernel;

    CHECK_CUDA(old_abi(not_a_context));
    CHECK(new_abi(not_a_context) != CUDA_SUCCESS);
    client_launch_step(&client);
    CHECK_CUDA(new_abi(client.context));
    printf("checksum %08x\n", client_checksum(&client));
}

static void print_probe(__typeof__(cuStreamProbe) *probe_stream, CUstream stream)
{
    struct stream_probe probe;

    CHECK_CUDA(probe_stream(stream, 1, 2, 3, 4, 5, 6, 7, 8, 0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5,
                            8.5, 9.25F, &probe));
    printf("digest %a, submitted %llu\n", probe.digest, probe.submitted);
}

/* Stream 0 is the thread's own in one variant, and the legacy stream in the other. */
static void both_default_streams(void)
{
    start_and_warm_up();

    struct client per_thread = client;

    per_thread.launch = ask("cuLaunchKernel", 7000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    client_launch_step(&per_thread);
    client_launch_step(&client);
    per_thread.launch = dlsym(driver, "cuLaunchKernel_ptsz");
    client_launch_step(&per_thread);
    print_probe(dlsym(driver, "cuStreamProbe"), CU_STREAM_PER_THREAD);
    printf("checksum %08x\n", client_checksum(&client));
}

/* The stream has been given every launch only if the held ones were sent first. */
static void unknown_function(void)
{
    start_and_warm_up();
    print_probe(dlsym(driver, "cuStreamProbe"), NULL);
    client_launch_step(&client);
    print_probe(ask("cuStreamProbe", FUTURE_VERSION, 0), NULL);
}

/* Were the launches still held, they would come after the memset and change its words. */
static void set_with_newer_abi(__typeof__(cuMemsetD32Async_v2) *set_words)
{
    client_launch_step(&client);
    CHECK_CUDA(set_words(NULL, 7, 0xabcdef, client.data));
    client_launch_step(&client);
    printf("checksum %08x\n", client_checksum(&client));
}

static void newer_abi_by_address(void)
{
    start_and_warm_up();
    set_with_newer_abi(ask("cuMemsetD32Async", FUTURE_VERSION, 0));
}

static void newer_abi_by_handle(void)
{
    start_and_warm_up();
    set_with_newer_abi(dlsym(driver, "cuMemsetD32Async_v2"));
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"by_handle", by_handle},
        {"by_default_scope", by_default_scope},
        {"by_next_scope", by_next_scope},
        {"by_address_v1", by_address_v1},
        {"by_address_v2", by_address_v2},
        {"by_address_v1_from_v2", by_address_v1_from_v2},
        {"by_future_version", by_future_version},
        {"odd_requests", odd_requests},
        {"two_abis", two_abis},
        {"both_default_streams", both_default_streams},
        {"unknown_function", unknown_function},
        {"newer_abi_by_address", newer_abi_by_address},
        {"newer_abi_by_handle", newer_abi_by_handle},
        {NULL, NULL},
    };

    return run_scenario(scenarios, argc, argv);
}
