/* The answers of cublasLtMatmulAlgoGetHeuristic, kept as recordings. `args` are the call's. */
#pragma once

#include "shim/hooks/libraries/recording.h"

/* After a call that has succeeded. False if its answer cannot be kept. */
bool answers_record(struct recording *recording, const uint64_t *args);

void answers_give(const struct recording *recording, const uint64_t *args);

/* Whether two of the same size name the same algorithms, with the same needs. */
bool answers_match(const struct recording *a, const struct recording *b);
