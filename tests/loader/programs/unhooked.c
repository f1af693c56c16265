/* Opens libraries in ways that may hide their calls from a preload. They are found by name, on the
 * program's own run path. */
#include <dlfcn.h>

#include "tests/loader/programs/plugins.h"
#include "tests/loader/programs/scenario.h"

static struct client client;

static void start(void)
{
    client_find_in(&client, open_driver(RTLD_LOCAL));
    client_start(&client);
}

/* Leaves the last step's launches held. */
static void start_and_warm_up(void)
{
    start();
    client_loop(&client);
    client_launch_step(&client);
}

static void finish(void)
{
    client_loop(&client);
    printf("checksum %08x\n", client_checksum(&client));
}

static void *open_plugin(const char *name, int flags)
{
    void *plugin = dlopen(name, RTLD_NOW | flags);

    CHECK(plugin);
    return plugin;
}

/* The plugin's launches fall between the program's, on the same words. */
static void share_steps_with(void *plugin)
{
    __typeof__(plugin_launch) *launch = dlsym(plugin, "plugin_launch");

    for (int step = 0; step < STEPS; step++) {
        launch(&client);
        CHECK_CUDA(client.synchronize(NULL));
        client_launch_step(&client);
    }
    printf("checksum %08x\n", client_checksum(&client));
}

static void ordinary_plugin(void)
{
    start_and_warm_up();
    share_steps_with(open_plugin("libcuda_plugin.so", RTLD_LOCAL));
}

static void deep_plugin_first(void)
{
    void *plugin = open_plugin("libcuda_plugin.so", RTLD_DEEPBIND);

    start();
    share_steps_with(plugin);
}

static void deep_plugin_later(void)
{
    start_and_warm_up();
    share_steps_with(open_plugin("libcuda_plugin.so", RTLD_DEEPBIND));
}

static void deep_linked_plugin(void)
{
    start_and_warm_up();
    share_steps_with(open_plugin("liblinked_plugin.so", RTLD_DEEPBIND));
}

static void deep_unrelated_plugin(void)
{
    open_plugin("libplain_plugin.so", RTLD_DEEPBIND);
    start();
    open_plugin("libcuda_plugin.so", RTLD_LOCAL);
    finish();
}

static void new_namespace(void)
{
    start_and_warm_up();

    void *plugin = dlmopen(LM_ID_NEWLM, "libcuda_plugin.so", RTLD_NOW);

    CHECK(plugin);

    __typeof__(plugin_run_alone) *run = dlsym(plugin, "plugin_run_alone");

    printf("plugin %08x\n", run());
    finish();
}

static void optix(void)
{
    start_and_warm_up();
    open_plugin("libnvoptix.so.1", RTLD_LOCAL);
    finish();
}

static void newer_import(void)
{
    start_and_warm_up();
    open_plugin("libnewer_importer.so", RTLD_LOCAL);
    finish();
}

static void similar_import(void)
{
    start();
    open_plugin("libsimilar_importer.so", RTLD_LOCAL);
    finish();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"ordinary_plugin", ordinary_plugin},
        {"deep_plugin_first", deep_plugin_first},
        {"deep_plugin_later", deep_plugin_later},
        {"deep_linked_plugin", deep_linked_plugin},
        {"deep_unrelated_plugin", deep_unrelated_plugin},
        {"new_namespace", new_namespace},
        {"optix", optix},
        {"newer_import", newer_import},
        {"similar_import", similar_import},
        {NULL, NULL},
    };

    return run_scenario(scenarios, argc, argv);
}
