/* A library that finds the driver for itself. */
#include <dlfcn.h>

#include "tests/loader/programs/plugins.h"

void plugin_launch(const struct client *host)
{
    struct client client = *host;

    client_find_in(&client, open_driver(RTLD_LOCAL));
    client_launch(&client, 0x5eed);
}

uint32_t plugin_run_alone(void)
{
    struct client client;

    client_find_in(&client, open_driver(RTLD_LOCAL));
    client_start(&client);
    client_launch_step(&client);
    return client_checksum(&client);
}
