/* Uses the dynamic loader in ways that are none of cgshim's business. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

#include "tests/loader/programs/plugins.h"
#include "tests/loader/programs/scenario.h"

static void print_entry_count(const char *path)
{
    DIR *directory = opendir(path);
    int count = 0;

    CHECK(directory);
    while (readdir(directory))
        count++;
    closedir(directory);
    printf("%s: %d\n", path, count);
}

static void *open_plain_plugin(void)
{
    void *plugin = dlopen("libplain_plugin.so", RTLD_NOW | RTLD_LOCAL);

    CHECK(plugin);
    return plugin;
}

static void no_cuda(void)
{
    CHECK(dlsym(open_plain_plugin(), "cuPluginVersion"));
    CHECK(!dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD));
    print_entry_count("/proc/self/task");
    print_entry_count("/proc/self/fd");
}

static void driver_loaded_only(void)
{
    CHECK(dlsym(open_driver(RTLD_LOCAL), "cuLaunchKernel"));
    print_entry_count("/proc/self/task");
    print_entry_count("/proc/self/fd");
}

static void check_no_driver_in(void *handle)
{
    CHECK(!dlsym(handle, "cuInit"));
    CHECK(strstr(dlerror(), "cuInit"));
    CHECK(!dlsym(handle, "cuLaunchKernel") && dlerror());
    CHECK(!dlsym(handle, "cudaLaunchKernel") && dlerror());
    CHECK(!dlerror());
    CHECK(!dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD));
    puts("no driver");
}

static void no_driver(void)
{
    check_no_driver_in(RTLD_DEFAULT);
    check_no_driver_in(dlopen(NULL, RTLD_NOW));
    check_no_driver_in(open_plain_plugin());
}

static void no_driver_next(void)
{
    check_no_driver_in(RTLD_NEXT);
}

static void plugin_scope(void)
{
    __typeof__(plugin_finds_its_own_symbols) *finds_its_own =
        dlsym(open_plain_plugin(), "plugin_finds_its_own_symbols");

    CHECK(finds_its_own());
    CHECK(!dlsym(RTLD_DEFAULT, "plugin_private"));
    puts("scopes kept");
}

static void similar_names(void)
{
    void *plugin = open_plain_plugin();
    const char *names[] = {"cudnnCreate", "cuPluginVersion"};

    open_driver(RTLD_GLOBAL);
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        int (*function)(void) = dlsym(plugin, names[i]);
        Dl_info place;

        CHECK(dladdr(function, &place));
        printf("%s in %s gives %d\n", place.dli_sname, place.dli_fname, function());
    }
}

static void errors(void)
{
    void *driver = open_driver(RTLD_LOCAL);

    CHECK(!dlopen("libabsent.so", RTLD_NOW));
    puts(dlerror());
    CHECK(!dlsym(driver, "absent"));
    puts(dlerror());
    CHECK(!dlsym(driver, "cuAbsent"));
    puts(dlerror());
    CHECK(!dlsym(driver, "absent"));
    errno = EDOM;
    CHECK(dlsym(driver, "cuLaunchKernel") && errno == EDOM);
    CHECK(!dlerror());
}

/* later_preload.c adds one to the answer. */
static void page_size(void)
{
    printf("%d\n", getpagesize());
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"no_cuda", no_cuda},
        {"driver_loaded_only", driver_loaded_only},
        {"no_driver", no_driver},
        {"no_driver_next", no_driver_next},
        {"plugin_scope", plugin_scope},
        {"similar_names", similar_names},
        {"errors", errors},
        {"page_size", page_size},
        {NULL, NULL},
    };

    return run_scenario(scenarios, argc, argv);
}
