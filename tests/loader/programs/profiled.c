/* Profiles one loop between two others. It prints what the stand-in for CUPTI was told. */
#include <dlfcn.h>

#include "tests/loader/programs/client.h"
#include "tests/loader/programs/mock_cupti.h"
#include "tests/loader/programs/scenario.h"

#define FIND(name) ((__typeof__(name) *)find(#name))

static struct client client;
static void *library; /* CUPTI, or a profiler that is linked against it */
static char subscribers[2];

static void *find(const char *name)
{
    void *function = dlsym(library, name);

    CHECK(function);
    return function;
}

static void open_library(const char *name, int scope)
{
    library = dlopen(name, RTLD_NOW | scope);
    CHECK(library);
}

static void loop(void)
{
    client_loop(&client);
    printf("checksum %08x, kinds %x\n", client_checksum(&client), FIND(mock_cupti_kinds)());
}

/* Leaves the last step's launches held. */
static void warm_up(const char *name)
{
    open_library(name, RTLD_LOCAL);
    client_find_in(&client, open_driver(RTLD_LOCAL));
    client_start(&client);
    loop();
    client_launch_step(&client);
}

static void profile_as_pytorch(void)
{
    CHECK(FIND(profiler_start)() == 0);
    loop();
    CHECK(FIND(profiler_stop)() == 0);
    loop();
}

static void linked(void)
{
    warm_up("liblinked_profiler.so");
    profile_as_pytorch();
}

static void linked_twice(void)
{
    linked();
    profile_as_pytorch();
}

static void beside_another_version(void)
{
    open_library("libcupti_older.so.12", RTLD_GLOBAL);
    linked();
}

static void tail_call(void)
{
    warm_up("liblinked_profiler.so");
    CHECK(FIND(profiler_jump_to_enable)(KIND_CONCURRENT_KERNEL) == 0);
    loop();
    CHECK(FIND(profiler_stop)() == 0);
    loop();
}

static void before_cuda_starts(void)
{
    open_library("liblinked_profiler.so", RTLD_LOCAL);
    CHECK(FIND(profiler_start)() == 0);
    client_find_in(&client, open_driver(RTLD_LOCAL));
    client_start(&client);
    loop();
    CHECK(FIND(profiler_stop)() == 0);
    loop();
    loop();
}

/* Enabling does not nest, and the other kinds may stay on. */
static void looked_up(void)
{
    warm_up("libcupti.so.13");
    CHECK(FIND(cuptiActivityEnable)(KIND_OVERHEAD) == 0);
    CHECK(FIND(cuptiActivityEnable)(KIND_CONCURRENT_KERNEL) == 0);
    CHECK(FIND(cuptiActivityEnable)(KIND_CONCURRENT_KERNEL) == 0);
    CHECK(FIND(cuptiActivityDisable)(KIND_KERNEL) == 0);
    loop();
    CHECK(FIND(cuptiActivityDisable)(KIND_CONCURRENT_KERNEL) == 0);
    loop();
}

static void never_disabled(void)
{
    warm_up("libcupti.so.13");
    CHECK(FIND(cuptiActivityEnable)(KIND_CONCURRENT_KERNEL) == 0);
    loop();
    CHECK(FIND(cuptiUnsubscribe)(subscribers) == 0);
    loop();
}

static void finalized(void)
{
    warm_up("libcupti.so.13");
    CHECK(FIND(cuptiActivityEnableContext)(client.context, KIND_KERNEL) == 0);
    loop();
    CHECK(FIND(cuptiFinalize)() == 0);
    loop();
}

static void for_a_context(void)
{
    warm_up("libcupti.so.13");
    CHECK(FIND(cuptiActivityEnableContext)(client.context, KIND_KERNEL) == 0);
    loop();
    CHECK(FIND(cuptiActivityDisableContext)(client.context, KIND_KERNEL) == 0);
    loop();
}

static void two_subscribers(void)
{
    warm_up("libcupti.so.13");
    for (char *each = subscribers; each < subscribers + 2; each++)
        CHECK(FIND(cuptiActivityEnable_v2)(each, KIND_CONCURRENT_KERNEL, each) == 0);
    CHECK(FIND(cuptiActivityDisable_v2)(subscribers, KIND_CONCURRENT_KERNEL, subscribers) == 0);
    loop();
    CHECK(FIND(cuptiUnsubscribe)(subscribers + 1) == 0);
    loop();
}

static void refused(void)
{
    warm_up("libcupti.so.13");
    CHECK(setenv("CUPTI_REFUSES", "1", 1) == 0);
    CHECK(FIND(cuptiActivityEnable)(KIND_CONCURRENT_KERNEL) == ERROR_INSUFFICIENT_PRIVILEGES);
    loop();
    loop();
}

/* Each copy must get its own calls. */
static void two_copies(void)
{
    warm_up("libcupti.so.13");
    CHECK(FIND(cuptiActivityEnable)(KIND_CONCURRENT_KERNEL) == 0);
    loop();
    CHECK(FIND(cuptiActivityDisable)(KIND_CONCURRENT_KERNEL) == 0);
    open_library("libcupti_older.so.12", RTLD_LOCAL);
    CHECK(FIND(cuptiActivityEnable)(KIND_OVERHEAD) == 0);
    loop();
}

static void absent(void)
{
    CHECK(!dlsym(RTLD_DEFAULT, "cuptiActivityEnable") && dlerror());
    CHECK(!dlsym(RTLD_NEXT, "cuptiFinalize") && dlerror());
    puts("no CUPTI");
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"linked", linked},
        {"linked_twice", linked_twice},
        {"beside_another_version", beside_another_version},
        {"tail_call", tail_call},
        {"before_cuda_starts", before_cuda_starts},
        {"looked_up", looked_up},
        {"never_disabled", never_disabled},
        {"finalized", finalized},
        {"for_a_context", for_a_context},
        {"two_subscribers", two_subscribers},
        {"refused", refused},
        {"two_copies", two_copies},
        {"absent", absent},
        {NULL, NULL},
    };

    return run_scenario(scenarios, argc, argv);
}
