#include "shim/hooks/libraries/handles.h"

#include <stdbool.h>
#include <string.h>

#include "shim/hooks/libraries/budget.h"
#include "shim/hooks/libraries/skip_backoff.h"
#include "shim/locks.h"
#include "util/table.h"

struct followed {
    UT_hash_handle hh;
    uint64_t handle;
    struct handle_state state;
};

static struct spinlock lock = SPINLOCK(LOCK_HANDLES);
static struct followed *table;
static unsigned table_phase;
static uint64_t last_id;

static struct followed *find(uint64_t handle)
{
    unsigned phase = skip_backoff_phase();
    struct followed *found;

    if (UNLIKELY(table_phase != phase)) {
        TABLE_FREE_ALL(table);
        table_phase = phase;
    }
    HASH_FIND(hh, table, &handle, sizeof handle, found);
    return found;
}

static void drop(struct followed *followed)
{
    if (followed) {
        HASH_DEL(table, followed);
        free(followed);
    }
}

static struct followed *add(uint64_t handle, uint64_t id)
{
    /* Programs keep plans for ever. Those that are still in use come back under new ids. */
    if (HASH_COUNT(table) >= budget_for_handles() / sizeof *table)
        TABLE_FREE_ALL(table);

    struct followed *followed = malloc(sizeof *followed);

    if (!followed)
        return NULL;
    followed->handle = handle;
    followed->state.id = id;
    followed->state.count = 0;
    HASH_ADD(hh, table, handle, sizeof handle, followed);
    if (TABLE_ADDED(followed))
        return followed;
    free(followed);
    return NULL;
}

const uint64_t *handles_find_setting(const struct handle_state *state, uint32_t tag, size_t *count)
{
    for (size_t at = 0; at < state->count; at += 1 + *count) {
        *count = (uint32_t)state->settings[at];
        if (state->settings[at] >> 32 == tag)
            return &state->settings[at + 1];
    }
    return NULL;
}

static bool put_last(struct handle_state *state, uint32_t tag, const void *values, size_t count)
{
    size_t old_count;
    const uint64_t *old = handles_find_setting(state, tag, &old_count);

    if (old) {
        size_t at = (size_t)(old - state->settings) - 1;

        state->count -= 1 + old_count;
        memmove(&state->settings[at], old + old_count, (state->count - at) * sizeof *old);
    }
    if (count >= HANDLE_WORDS - state->count)
        return false;
    state->settings[state->count] = (uint64_t)tag << 32 | count;
    if (count > 0)
        memcpy(&state->settings[state->count + 1], values, count * sizeof *old);
    state->count += 1 + count;
    return true;
}

void handles_note_new(uint64_t handle)
{
    spinlock_lock(&lock);
    drop(find(handle));
    add(handle, 0);
    spinlock_unlock(&lock);
}

void handles_note_setting(uint64_t handle, uint32_t tag, const void *values, size_t count)
{
    spinlock_lock(&lock);

    struct followed *followed = find(handle);

    if (followed && !put_last(&followed->state, tag, values, count))
        drop(followed);
    spinlock_unlock(&lock);
}

void handles_forget(uint64_t handle)
{
    spinlock_lock(&lock);
    drop(find(handle));
    spinlock_unlock(&lock);
}

void handles_forget_all(void)
{
    spinlock_lock(&lock);
    TABLE_FREE_ALL(table);
    spinlock_unlock(&lock);
}

size_t handles_read(uint64_t handle, struct handle_state *state)
{
    size_t size = 0;

    spinlock_lock(&lock);

    struct followed *followed = find(handle);

    if (followed || (followed = add(handle, ++last_id))) {
        size = offsetof(struct handle_state, settings) + followed->state.count * sizeof(uint64_t);
        memcpy(state, &followed->state, size);
    }
    spinlock_unlock(&lock);
    return size / sizeof(uint64_t);
}
