/* A small CUDA program whose driver functions come by whichever route a test chooses. */
#include "tests/loader/programs/client.h"

#include <dlfcn.h>

#define QUOTE(text) #text

enum {
    WORDS = 32
};

void *open_driver(int flags)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | flags);

    CHECK(driver);
    return driver;
}

static void *must_find(void *handle, const char *symbol)
{
    void *function = dlsym(handle, symbol);

    CHECK(function && !dlerror());
    return function;
}

void client_find_in(struct client *client, void *handle)
{
#define FIND(field, name, version) client->field = must_find(handle, QUOTE(name));
    CLIENT_FUNCTIONS(FIND)
}

void client_start(struct client *client)
{
    CUmodule module;

    CHECK_CUDA(client->init(0));
    CHECK_CUDA(client->retain_context(&client->context, 0));
    CHECK_CUDA(client->set_context(client->context));
    CHECK_CUDA(client->load_module(&module, CLIENT_IMAGE));
    CHECK_CUDA(client->get_function(&client->kernel, module, "stir"));
    CHECK_CUDA(client->allocate(&client->data, WORDS * sizeof(uint32_t)));
    CHECK_CUDA(client->set_words(client->data, 1, WORDS));
}

void client_launch(const struct client *client, uint32_t salt)
{
    CUdeviceptr data = client->data;
    uint32_t count = WORDS;
    void *arguments[] = {&data, &count, &salt};

    CHECK_CUDA(client->launch(client->kernel, 1, 1, 1, WORDS, 1, 1, 0, NULL, arguments, NULL));
}

void client_launch_step(const struct client *client)
{
    for (uint32_t salt = 0; salt < STEP_LAUNCHES; salt++)
        client_launch(client, salt);
}

void client_loop(const struct client *client)
{
    for (int step = 0; step < STEPS; step++) {
        client_launch_step(client);
        CHECK_CUDA(client->synchronize(NULL));
    }
}

uint32_t client_checksum(const struct client *client)
{
    uint32_t words[WORDS];
    uint32_t checksum = 0;

    CHECK_CUDA(client->copy_to_host(words, client->data, sizeof words));
    for (int i = 0; i < WORDS; i++)
        checksum = checksum * 31 + words[i];
    return checksum;
}

void client_run(struct client *client)
{
    client_start(client);
    client_loop(client);
    printf("checksum %08x\n", client_checksum(client));
}
