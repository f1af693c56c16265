/* What the libraries that the test programs open have to offer. */
#pragma once

#include <stdbool.h>

#include "tests/loader/programs/client.h"

/* plain_plugin.c, which knows nothing of the driver. */
int plugin_private(void);
bool plugin_finds_its_own_symbols(void);
int cudnnCreate(void);
int cuPluginVersion(void);

/* cuda_plugin.c, which finds the driver for itself. */
void plugin_launch(const struct client *host);
uint32_t plugin_run_alone(void);

/* early_library.c: the client that its constructor started. */
extern struct client early_client;
