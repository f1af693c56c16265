/* Reading frames from a stand-in for CPython 3.13, which can end at a chosen moment. */
#include <criterion/criterion.h>
#include <string.h>

#include "shim/state/python.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum {
    CODE_SIZE = 200,
    FREED_BYTE = 0xdd,
};

/* Each is indexed in words. */
const uint64_t PyCode_Type[] = {[4] = CODE_SIZE};
static const void *const code[CODE_SIZE / 8 + 1] = {[1] = PyCode_Type, [2] = (void *)1};
static const void *const frame[10] = {[0] = code, [7] = &code[CODE_SIZE / 8]};
static const void *thread[10] = {[9] = frame};

static bool is_initialized = true;
static bool ends_at_next_call;

const char *Py_GetVersion(void)
{
    return "3.13.1 (main)";
}

int Py_IsInitialized(void)
{
    return is_initialized;
}

int PyCode_Addr2Line(const void *object, int offset)
{
    return object ? offset : 0;
}

void *PyGILState_GetThisThreadState(void)
{
    if (ends_at_next_call) {
        is_initialized = false;
        memset(thread, FREED_BYTE, sizeof thread);
    }
    return thread;
}

Test(python, a_daemon_thread_whose_state_is_freed_under_it_has_no_frames)
{
    struct python_frame frames[PYTHON_MAX_FRAMES];

    cr_assert_eq(python_read_frames(frames), 1);
    ends_at_next_call = true;
    cr_assert_eq(python_read_frames(frames), 0);
}
