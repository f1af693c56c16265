/* An execution plan of the stand-in for cuDNN. */
#pragma once

#include "tests/libraries/libraries.h"
#include "tests/programs/program.h"

static inline struct dnn_descriptor *new_plan(uint64_t engine)
{
    struct dnn_descriptor *plan;

    EXPECT(cudnnBackendCreateDescriptor(PLAN_DESCRIPTOR, &plan) == 0);
    EXPECT(cudnnBackendSetAttribute(plan, PLAN_ENGINE_CONFIG, 0, 1, &engine) == 0);
    EXPECT(cudnnBackendFinalize(plan) == 0);
    return plan;
}
