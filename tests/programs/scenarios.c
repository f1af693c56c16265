/* `scenario SUITE/NAME` runs one scenario, and `scenario device` names the device. */
#include "tests/programs/scenarios.h"

static void print_device(void)
{
    char name[128];
    CHECK(cuInit(0));
    CHECK(cuDeviceGetName(name, sizeof name, 0));
    puts(name);
}

static const struct {
    const char *name;
    void (*run)(void);
} commands[] = {
    {"device", print_device},
#define SCENARIO(suite, name, ...) {#suite "/" #name, suite##_##name},
#include "tests/programs/scenarios.def"
};

int main(int argc, char **argv)
{
    const size_t count = sizeof commands / sizeof *commands;
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; argc == 2 && i < count; i++) {
        if (strcmp(argv[1], commands[i].name) == 0) {
            commands[i].run();
            return EXIT_SUCCESS;
        }
    }
    fputs("usage: scenario NAME, which is one of\n", stderr);
    for (size_t i = 0; i < count; i++)
        fprintf(stderr, "  %s\n", commands[i].name);
    return 2;
}
