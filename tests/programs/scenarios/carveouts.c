/* A kernel's shared memory carveout changes while its launches are held. On the simulator,
 * stir_by_shape's result depends on the one that it runs with. */
#include "tests/programs/scenarios.h"

#define CARVEOUT CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT

static void set_of_function(CUfunction function, int percent)
{
    CHECK(cuFuncSetAttribute(function, CARVEOUT, percent));
}

static void set_of_kernel(CUfunction kernel, int percent)
{
    CHECK(cuKernelSetAttribute(CARVEOUT, percent, (CUkernel)kernel, 0));
}

/* Here and below the grid changes with each step, so that nodes are patched. */
static void launch_chain(struct job job, CUfunction function, uint32_t step, unsigned block)
{
    CUlaunchConfig config = job_config(job, NULL, 0);
    config.gridDimX += step % 2;
    config.blockDimY = block;
    launch_shaped_chain(job, function, config);
}

static void toggle(struct job job, CUfunction function, void (*set)(CUfunction, int))
{
    CUlaunchConfig config = job_config(job, NULL, 0);
    FOR_STEPS (job, step) {
        config.gridDimX = BLOCKS + step % 2;
        for (int i = 0; i < CHAIN; i++) {
            set(function, i % 3 * 50);
            CHECK(launch_shaped(job, function, config));
        }
    }
    job_print(job);
}

void carveouts_toggled(void)
{
    struct job job = job_create();
    toggle(job, job_kernel(job, "stir_by_shape"), set_of_function);
}

void carveouts_toggled_on_kernel(void)
{
    struct job job = job_create();
    toggle(job, (CUfunction)new_library_kernel("stir_by_shape"), set_of_kernel);
}

void carveouts_overridden_by_function(void)
{
    struct job job = job_create();
    CUkernel kernel = new_library_kernel("stir_by_shape");
    CUfunction function;
    CHECK(cuKernelGetFunction(&function, kernel));
    set_of_function(function, 25);
    toggle(job, (CUfunction)kernel, set_of_kernel);
}

/* Launches are held at each change, and another block size comes between the two. */
static void change_twice(int first, int second)
{
    struct job job = job_create();
    CUfunction function = job_kernel(job, "stir_by_shape");
    FOR_STEPS (job, step) {
        launch_chain(job, function, step, step > STEPS / 4 ? 2 : 1);
        if (step == STEPS / 4 || step == STEPS / 2)
            set_of_function(function, step == STEPS / 4 ? first : second);
        launch_chain(job, function, step, 1);
    }
    job_print(job);
}

void carveouts_changed_after_replays(void)
{
    change_twice(50, 100);
}

void carveouts_back_to_default(void)
{
    change_twice(50, CU_SHAREDMEM_CARVEOUT_DEFAULT);
}

/* The other module's kernel keeps the default, which no launch can name. */
void carveouts_of_one_namesake(void)
{
    struct job job = job_create();
    struct job other = job;
    job_load(&other);
    CUfunction functions[] = {job_kernel(job, "stir_by_shape"), job_kernel(other, "stir_by_shape")};
    FOR_STEPS (job, step) {
        if (step < STEPS / 4)
            set_of_function(functions[0], (int)step % 2 * 50);
        launch_chain(job, functions[0], step, 1);
        launch_chain(job, functions[1], step, 1);
    }
    job_print(job);
}

void carveouts_on_older_driver(void)
{
    carveouts_toggled();
    carveouts_changed_after_replays();
}

struct setter {
    struct job job;
    bool is_done;
};

static void *keep_setting(void *argument)
{
    static const int values[] = {0, 50, 100, 0, 50, 100, CU_SHAREDMEM_CARVEOUT_DEFAULT};
    struct setter *setter = argument;
    CHECK(cuCtxSetCurrent(setter->job.context));
    for (int i = 0; !__atomic_load_n(&setter->is_done, __ATOMIC_RELAXED); i++) {
        set_of_function(setter->job.stir, values[i % 7]);
        usleep(20);
    }
    return NULL;
}

/* Either value is right for a launch in such a race, so this kernel does not look. */
void carveouts_toggled_by_other_threads(void)
{
    struct setter setter = {job_create(), false};
    pthread_t threads[] = {start_thread(keep_setting, &setter),
                           start_thread(keep_setting, &setter)};
    job_repeat(setter.job);
    __atomic_store_n(&setter.is_done, true, __ATOMIC_RELAXED);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    job_repeat(setter.job);
    job_print(setter.job);
}
