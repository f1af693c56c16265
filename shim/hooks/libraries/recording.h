/* What one library call gave to the driver, kept so that it can be given again. */
#pragma once

#include "shim/hooks/api_rows.h"
#include "shim/state/launch.h"
#include "tracker/kernel.h"
#include "util/inlining.h"
#include "util/stack.h"

/* Every byte is written, so two can be compared. `bytes` comes from malloc. */
struct recording {
    unsigned char *bytes;
    size_t size;
};

/* Its size is a multiple of theirs. */
static inline uint64_t *recording_words(const struct recording *recording)
{
    return (uint64_t *)(void *)recording->bytes;
}

struct recorder {
    struct recording recording;
    CUcontext context;
    /* The driver calls that have an effect, less those that are in the recording. */
    unsigned missing;
    bool is_in_driver_call;
};

/* Set while this thread is in a library call that is being recorded. */
extern _Thread_local struct recorder *recording_thread;

/* What we leave on the stack differs from time to time, and would show in the padding of the
 * library's next launch. So if this returns true, a wrapper calls itself and then the next. */
static inline bool recording_begin_driver_call(void)
{
    if (LIKELY(!recording_thread) || recording_thread->is_in_driver_call)
        return false;
    recording_thread->is_in_driver_call = true;
    return true;
}

static inline CUresult recording_end_driver_call(CUresult result)
{
    recording_thread->is_in_driver_call = false;
    stack_clear_below(STACK_OF_A_CALL);
    return result;
}

/* For every driver call meanwhile, and then for each of these kinds that has succeeded. */
void recording_note_call(const struct api *api);
void recording_add_launch(const struct launch *launch);

/* A memset or a copy on the device, by the plain row of its function. The stream is not NULL. */
void recording_add_transfer(unsigned index, CUdeviceptr to, uint64_t from, size_t count,
                            CUstream stream);

/* Recordings may now be out of date: those that launch this kernel, or all if it is NULL. */
void recording_note_change(const struct kernel *kernel);

/* Grows with each such change that concerns this recording of driver calls. */
uint64_t recording_epoch(const struct recording *recording);

/* Whether two recordings of driver calls do the same: their bytes are equal, but for arguments that
 * point to host memory which no kernel can read. */
bool recordings_match(const struct recording *a, const struct recording *b);

/* Makes room for `size` zeroed bytes at the end. NULL if there is none. */
void *recording_extend(struct recording *recording, size_t size);

/* Makes the driver calls again. If one fails, `*has_begun` says whether any came before it. */
bool recording_play(const struct recording *recording, bool *has_begun);
