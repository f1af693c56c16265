/* A library that is linked against the driver. */
#include "tests/loader/programs/plugins.h"

void plugin_launch(const struct client *host)
{
    struct client client = *host;

    client.launch = cuLaunchKernel;
    client_launch(&client, 0x5eed);
}
