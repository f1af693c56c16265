/* The lists of kernels and device variables. Constructors fill them. */
#include "tests/sim/code.h"

#include <stdio.h>

#include "tests/sim/sim.h"

static struct kernel_code *kernels;
static struct variable *variables;
static size_t variable_bytes;

void code_add_kernel(struct kernel_code *code)
{
    LL_PREPEND(kernels, code);
}

void code_add_variable(struct variable *variable)
{
    variable->offset = variable_bytes;
    variable_bytes += (variable->size + 15) / 16 * 16;
    LL_PREPEND(variables, variable);
}

const struct kernel_code *code_find_kernel(const char *name)
{
    const struct kernel_code *code = kernels;
    while (code && strcmp(code->name, name) != 0)
        code = code->next;
    return code;
}

const struct variable *code_find_variable(const char *name)
{
    const struct variable *variable = variables;
    while (variable && strcmp(variable->name, name) != 0)
        variable = variable->next;
    return variable;
}

size_t code_variable_bytes(void)
{
    return variable_bytes;
}

size_t code_argument_bytes(const struct kernel_code *code)
{
    if (!code->parameter_count)
        return 0;
    const struct parameter *last = &code->parameters[code->parameter_count - 1];
    return last->offset + last->size;
}

const char *sim_stand_in_image(void)
{
    static _Thread_local char text[8192];
    size_t length = (size_t)snprintf(text, sizeof text, ".version 8.0\n");
    for (const struct kernel_code *code = kernels; code && length < sizeof text; code = code->next)
        length += snprintf(text + length, sizeof text - length, ".entry %s() {}\n", code->name);
    return text;
}
