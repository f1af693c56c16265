/* Uses the driver from its constructor, which runs before that of any preload, as cuBLASLt's does.
 */
#include <dlfcn.h>

#include "tests/loader/programs/plugins.h"

struct client early_client;

__attribute__((constructor)) static void start_early(void)
{
    client_find_in(&early_client, open_driver(RTLD_LOCAL));
    client_start(&early_client);
    client_launch_step(&early_client);
}
