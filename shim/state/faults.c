#include "shim/state/faults.h"

#include "shim/report/log.h"
#include "shim/state/bypass.h"
#include "shim/state/driver.h"
#include "shim/state/kernels.h"
#include "shim/state/observer.h"
#include "util/inlining.h"
#include "util/names.h"

enum {
    RECENT_LAUNCHES = 1024,
    MOST_SUSPECTS = 24,
    /* A wait on one stream does not clear the kernels of another. */
    SUSPECTS_BEFORE_WAIT = 8,
};

/* Racing launches may overwrite each other here. That is cheaper than a locked instruction. */
static _Atomic(CUfunction) recent[RECENT_LAUNCHES];
static _Atomic uint64_t launched;
static _Atomic uint64_t launched_at_wait;
static _Atomic uint64_t launched_at_unload;

static _Atomic CUresult untold_error;

void faults_note_launch(CUfunction handle)
{
    uint64_t count = atomic_load_explicit(&launched, memory_order_relaxed);

    atomic_store_explicit(&recent[count % RECENT_LAUNCHES], handle, memory_order_relaxed);
    atomic_store_explicit(&launched, count + 1, memory_order_relaxed);
}

void faults_forget_launches(void)
{
    launched_at_unload = launched;
}

/* These leave the context unusable, and every later call returns them. */
static bool is_device_fault(CUresult result)
{
    switch (result) {
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
        return true;
    default:
        return false;
    }
}

static size_t find_suspects(const struct kernel *suspects[MOST_SUSPECTS])
{
    uint64_t end = launched;
    size_t count = 0;

    for (uint64_t at = end; at > launched_at_unload && end - at < RECENT_LAUNCHES; at--) {
        const struct kernel *kernel = kernels_find(recent[(at - 1) % RECENT_LAUNCHES]);
        size_t known = 0;

        while (known < count && suspects[known] != kernel)
            known++;
        if (kernel && known == count)
            suspects[count++] = kernel;
        if (count == MOST_SUSPECTS || at + SUSPECTS_BEFORE_WAIT <= launched_at_wait)
            break;
    }
    return count;
}

SLOW_PATH static void report_fault(CUresult fault)
{
    static atomic_bool reported;
    const struct kernel *suspects[MOST_SUSPECTS];
    char name[READABLE_NAME_SIZE];

    /* The program is likely to die of this, so any findings must be out first. */
    observer_catch_up();
    if (atomic_exchange(&reported, true))
        return;
    bypass_begin(REASON_DISABLED);
    counters_note_pass_through("the device faulted");
    log_error("the device reported %s, so everything is passed through from here on; "
              "CUDA_LAUNCH_BLOCKING=1 finds the launch. The latest kernels, newest first:",
              driver_error_name(fault));

    size_t count = find_suspects(suspects);

    for (size_t i = 0; i < count; i++)
        log_error("  it may have come from %s", names_readable(suspects[i]->name, name));
}

SLOW_PATH void faults_note_refusal(CUresult error, const char *what)
{
    CUresult none = CUDA_SUCCESS;
    char name[READABLE_NAME_SIZE];

    /* The process is ending, and the driver drops unfinished work too. */
    if (error == CUDA_ERROR_DEINITIALIZED)
        return;
    if (is_device_fault(error)) {
        report_fault(error);
        return;
    }
    atomic_compare_exchange_strong(&untold_error, &none, error);
    log_error("the driver refused %s with %s after cgshim had accepted it; the next call that "
              "waits for the GPU returns that error",
              names_readable(what, name), driver_error_name(error));
    bypass_for_good("the driver refused held work");
}

CUresult faults_check(CUresult result)
{
    if (result != CUDA_SUCCESS && is_device_fault(result))
        report_fault(result);
    return result;
}

CUresult faults_check_wait(CUresult result)
{
    if (result != CUDA_SUCCESS)
        return faults_check(result);
    atomic_store_explicit(&launched_at_wait, atomic_load_explicit(&launched, memory_order_relaxed),
                          memory_order_relaxed);
    return untold_error == CUDA_SUCCESS ? result : atomic_exchange(&untold_error, CUDA_SUCCESS);
}
