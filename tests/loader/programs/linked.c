/* Reaches the driver through symbols bound by the dynamic linker, as Triton's launcher does. */
#include "tests/loader/programs/client.h"

int main(void)
{
#define BIND(field, name, version) .field = (name),
    struct client client = {CLIENT_FUNCTIONS(BIND)};

    client_run(&client);
    return 0;
}
