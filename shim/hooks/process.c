/* Start-up has two stages, and neither is a constructor, since CUDA may be used before ours run.
 *
 * The first look-up or call of a driver function reads the knobs and decides whether to stand
 * aside. Once CUDA is initialised, the engine starts and the process gets its role. Each stage asks
 * the loader what it needs first, and only then takes the lock.
 *
 * At exit, an atexit handler stops holding while the driver still works, and a destructor writes
 * the reports. */
#include "shim/hooks/process.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shim/diagnose/audit.h"
#include "shim/diagnose/watch.h"
#include "shim/hooks/api_rows.h"
#include "shim/hooks/profilers/nsight.h"
#include "shim/interpose/loader.h"
#include "shim/interpose/unhooked.h"
#include "shim/locks.h"
#include "shim/report/dump.h"
#include "shim/report/knob_loader.h"
#include "shim/report/log.h"
#include "shim/report/stats.h"
#include "shim/state/bypass.h"
#include "shim/state/driver.h"
#include "shim/submit/pool.h"
#include "shim/submit/shutdown.h"
#include "util/inlining.h"

/* The first with cuFuncGetParamInfo. */
enum {
    OLDEST_DRIVER = 12040
};

/* glibc's, for C++'s thread_local. No C header declares it. */
int __cxa_thread_atexit_impl(void (*destroy)(void *), void *object, void *in_library);

static struct mutex lock = MUTEX(LOCK_PROCESS);
static atomic_bool has_decided;
static bool has_files;
static bool is_watching;
static atomic_bool may_hold;
static _Thread_local bool is_exiting;

static void open_files(void)
{
    stats_start();
    dump_start();
    has_files = true;
}

/* A child that is forked before CUDA starts may use it, unless another thread was in the middle of
 * our start-up. In any other child CUDA is unusable, and held work is the parent's to send. */
static void settle_child(void)
{
    if (process_current_role == ROLE_WAITING && mutex_is_free(&lock))
        return;
    process_current_role = ROLE_ASIDE;
    has_decided = true;
    has_files = false;
}

static void add_fork_handler(void)
{
    pthread_atfork(NULL, NULL, settle_child);
}

/* The path of another library that hooks the driver or dlsym, or NULL. */
static const char *find_other_hook(void)
{
    const char *path = unhooked_find_other_definition("dlsym");

    for (struct api *api = api_table; !path && api < api_table + API_KNOWN; api++)
        if (api->class != API_PASS)
            path = unhooked_find_other_definition(api->symbol);
    return path;
}

static void decide(const char *other_hook)
{
    knobs_load();
    if (knobs.mode == MODE_OFF && !knobs.stats && !knobs.dump) {
        process_current_role = ROLE_ASIDE;
    } else if (other_hook) {
        process_current_role = ROLE_ASIDE;
        log_warn("standing aside: %s also hooks the driver or dlsym, and must see every call",
                 other_hook);
        counters_note_pass_through("another library hooks the driver or dlsym");
        open_files();
    }
}

bool process_takes_calls(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (!has_decided) {
        const char *other_hook = find_other_hook();

        pthread_once(&once, add_fork_handler);
        mutex_lock(&lock);
        if (!has_decided)
            decide(other_hook);
        has_decided = true;
        mutex_unlock(&lock);
    }
    return process_current_role != ROLE_ASIDE;
}

/* Registered after the driver's own exit handlers, so it runs before them. */
static void stop_holding(void)
{
    /* Later handlers unload code and release contexts, and must not wait for a blocked engine. */
    if (process_current_role == ROLE_ACTIVE && may_hold && !shutdown_engine())
        process_current_role = ROLE_ASIDE;
    may_hold = false;
}

static void note_exit(void *unused)
{
    (void)unused;
    is_exiting = true;
}

/* exit() runs the destructors of its thread's variables before any handler. */
__attribute__((constructor)) static void watch_main_thread(void)
{
    if (gettid() == getpid())
        __cxa_thread_atexit_impl(note_exit, NULL, &has_files);
}

bool process_allows_teardown_hook(void)
{
    if (is_exiting)
        stop_holding();
    return process_current_role == ROLE_ACTIVE;
}

static bool launches_block(void)
{
    const char *value = getenv("CUDA_LAUNCH_BLOCKING");

    return value && value[strspn(value, " 0")] != '\0';
}

static enum role start(bool has_all_functions)
{
    int version = 0;

    open_files();
    stats_keep_current();
    if (knobs.mode == MODE_OFF || knobs.mode == MODE_OBSERVE) {
        bypass_begin(REASON_MODE);
        knobs.realign = REALIGN_REBIND;
    }
    if (knobs.mode == MODE_OFF)
        return ROLE_COUNTING;
    if (!has_all_functions || driver.cuDriverGetVersion(&version) != CUDA_SUCCESS ||
        version < OLDEST_DRIVER) {
        bypass_for_good("the driver is older than CUDA 12.4");
        knobs.realign = REALIGN_REBIND;
        return ROLE_COUNTING;
    }
    watch_start();
    is_watching = true;
    if (knobs.mode == MODE_OBSERVE)
        return ROLE_ACTIVE;
    nsight_check();
    if (launches_block())
        bypass_for_good("CUDA_LAUNCH_BLOCKING is set");
    else if (atexit(stop_holding) != 0 || !pool_start())
        bypass_for_good("there is no memory for the queue or its thread");
    else
        may_hold = true;
    return ROLE_ACTIVE;
}

static bool cuda_is_initialised(void)
{
    __typeof__(cuCtxGetCurrent) *get_context =
        (__typeof__(get_context))loader_driver_symbol("cuCtxGetCurrent");
    CUcontext context;

    return get_context && get_context(&context) != CUDA_ERROR_NOT_INITIALIZED;
}

static void start_once(void)
{
    struct driver found;
    bool has_all_functions = driver_resolve(&found, loader_driver_symbol);

    mutex_lock(&lock);
    if (process_current_role == ROLE_WAITING) {
        driver = found;
        process_needs_rescan = true;
        process_current_role = start(has_all_functions);
    }
    mutex_unlock(&lock);
}

static bool is_known_symbol(const char *symbol)
{
    return api_find_symbol(symbol) != NULL;
}

RARE_PATH enum role process_settle_role(void)
{
    /* Not only at cuInit, since the runtime has private ways into the driver. */
    if (process_current_role == ROLE_WAITING && process_takes_calls() && cuda_is_initialised())
        start_once();

    enum role role = process_current_role;

    if (role == ROLE_ACTIVE && process_needs_rescan)
        unhooked_check(is_known_symbol);
    else if (role != ROLE_ACTIVE && role != ROLE_WAITING)
        process_needs_rescan = false;
    return role;
}

CUresult on_cuInit(struct api *api, PFN_cuInit_v2000 real, unsigned int Flags)
{
    CUresult result = real(Flags);

    (void)api;
    if (result == CUDA_SUCCESS)
        start_once();
    return result;
}

/* Later than any atexit handler, so the launches that those make are counted. */
__attribute__((destructor)) static void finish(void)
{
    /* If a hook in front of us has taken every call, this is the only chance to warn of it. */
    if (!has_decided && loader_driver_symbol("cuInit") && cuda_is_initialised())
        process_takes_calls();
    if (!has_files)
        return;
    dump_use_reserve();
    if (is_watching) {
        watch_finish();
        audit_finish();
    }
    stats_finish();
}

/* AddressSanitizer ends a program that has a preload ahead of its runtime, in case that preload
 * replaces malloc or the like. This one does not, and the runtime asks before any constructor. */
__attribute__((visibility("default"))) const char *__asan_default_options(void);

__attribute__((no_sanitize("address", "thread"))) const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
