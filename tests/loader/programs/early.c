/* Goes on with the work that a library's constructor began. */
#include "tests/loader/programs/plugins.h"

int main(void)
{
    client_loop(&early_client);
    printf("checksum %08x\n", client_checksum(&early_client));
    return 0;
}
