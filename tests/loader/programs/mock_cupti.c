#include "tests/loader/programs/mock_cupti.h"

#include <stdbool.h>
#include <stdlib.h>

static unsigned kinds;

static int change(bool are_arguments_sound, int kind, bool is_on)
{
    if (getenv("CUPTI_REFUSES"))
        return ERROR_INSUFFICIENT_PRIVILEGES;
    if (!are_arguments_sound)
        return ERROR_INVALID_PARAMETER;
    kinds = is_on ? kinds | 1U << kind : kinds & ~(1U << kind);
    return 0;
}

int cuptiActivityEnable(int kind)
{
    return change(true, kind, true);
}

int cuptiActivityDisable(int kind)
{
    return change(true, kind, false);
}

int cuptiActivityEnableContext(void *context, int kind)
{
    return change(context, kind, true);
}

int cuptiActivityDisableContext(void *context, int kind)
{
    return change(context, kind, false);
}

int cuptiActivityEnable_v2(void *subscriber, int kind, void *config)
{
    return change(config == subscriber, kind, true);
}

int cuptiActivityDisable_v2(void *subscriber, int kind, void *config)
{
    return change(config == subscriber, kind, false);
}

int cuptiUnsubscribe(void *subscriber)
{
    return subscriber ? 0 : ERROR_INVALID_PARAMETER;
}

int cuptiFinalize(void)
{
    kinds = 0;
    return 0;
}

unsigned mock_cupti_kinds(void)
{
    return kinds;
}
