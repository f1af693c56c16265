/* The state of the libraries' opaque objects, as far as their setters show it: handles, execution
 * plans and variant packs. Any thread may call these. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    HANDLE_WORDS = 112
};

/* Two objects with equal states act alike. */
struct handle_state {
    /* Stands for all that was done to it before we met it, so it is never used again. 0 if we have
     * seen everything. */
    uint64_t id;
    /* Each setting is a word with its tag and length, and then its values. They are in the order in
     * which they were last made, since one may undo another. */
    uint64_t count;
    uint64_t settings[HANDLE_WORDS];
};

void handles_note_new(uint64_t handle);
void handles_note_setting(uint64_t handle, uint32_t tag, const void *values, size_t count);
void handles_forget(uint64_t handle);

/* Every key has some handle's id, so no earlier one matches after this. */
void handles_forget_all(void);

/* Copies out the part of the state that is in use, and returns its size in words. 0 means that
 * there is no memory. */
size_t handles_read(uint64_t handle, struct handle_state *state);

/* The values of a setting, or NULL. */
const uint64_t *handles_find_setting(const struct handle_state *state, uint32_t tag, size_t *count);
