/* Uses pageable memory as only a GPU with the host's page tables allows. */
#include <semaphore.h>

#include "tests/loader/programs/client.h"
#include "tests/loader/programs/scenario.h"

static struct client client;
static uint32_t source;
static sem_t upload_is_queued;

static void start(void)
{
    client_find_in(&client, open_driver(0));
    client_run(&client);
}

/* One kernel in each step works on memory from the heap. */
static void argument(void)
{
    uint32_t *word = calloc(1, sizeof *word);
    void *arguments[] = {&word, &(uint32_t){1}, &(uint32_t){1}};

    CHECK(word);
    start();
    for (int step = 0; step < STEPS; step++) {
        client_launch_step(&client);
        CHECK_CUDA(client.launch(client.kernel, 1, 1, 1, 32, 1, 1, 0, NULL, arguments, NULL));
        CHECK_CUDA(client.synchronize(NULL));
    }
    printf("checksums %08x %08x\n", client_checksum(&client), *word);
    free(word);
}

static void write_source(void *unused)
{
    (void)unused;
    CHECK(sem_wait(&upload_is_queued) == 0);
    source = 7;
}

/* Earlier work in the stream writes the source, after the call to copy it has returned. */
static void upload(void)
{
    uint32_t uploaded;

    start();
    CHECK(sem_init(&upload_is_queued, 0, 0) == 0);
    CHECK_CUDA(cuLaunchHostFunc(NULL, write_source, NULL));
    CHECK_CUDA(cuMemcpyHtoDAsync(client.data, &source, sizeof source, NULL));
    CHECK(sem_post(&upload_is_queued) == 0);
    CHECK_CUDA(client.copy_to_host(&uploaded, client.data, sizeof uploaded));
    printf("uploaded %u\n", uploaded);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"argument", argument},
        {"upload", upload},
        {NULL, NULL},
    };

    return run_scenario(scenarios, argc, argv);
}
