/* The function attributes that the program has set. Libraries set the same ones before every
 * launch, and only a change has to flush. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

#include "shim/state/kernels.h"

/* Beside the values of CUfunction_attribute. */
enum {
    SETTING_CACHE_CONFIG = -1,
    SETTING_BANK_SIZE = -2
};

/* It has no padding. */
struct setting_key {
    CUfunction handle;
    uint64_t scope; /* the context of a function's setting, or the device of a kernel's */
    int64_t attribute;
};

bool settings_hold_value(const struct setting_key *key, int value);

/* Once the driver has accepted the value. */
void settings_record(const struct setting_key *key, struct code code, int value);
void settings_forget(void);

/* Counts the values recorded. What was learnt of a kernel at an earlier count may be out of date.
 */
uint64_t settings_changes(void);

/* A kernel whose changes keep costing its configurations is restless: none is learnt until several
 * launches have come with no change. Meanwhile nothing of it is held, so a change needs no pause.
 */
void settings_note_loss(struct code code);

/* For each launch that could be learnt. */
bool settings_allow_learning(struct code code);
