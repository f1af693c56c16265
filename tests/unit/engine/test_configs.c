/* What a change of one kernel's attributes concerns, among many kernels. */
#include <criterion/criterion.h>
#include <stdio.h>

#include "shim/state/configs.h"
#include "shim/state/driver.h"
#include "shim/state/settings.h"

enum {
    KERNELS = 4 * CODE_GROUPS,
    LIMIT = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
};

/* A handle is the address of its name. Kernels i and KERNELS + i have the same name. */
static char names[2 * KERNELS][16];
static int limit_in_force, limit_queries;

static CUfunction handle(int index)
{
    return (CUfunction)names[index];
}

static CUresult refuse_kernel(CUkernel kernel, size_t index, size_t *offset, size_t *size)
{
    (void)kernel, (void)index;
    *offset = *size = 0;
    return CUDA_ERROR_INVALID_HANDLE;
}

static CUresult have_no_params(CUfunction function, size_t index, size_t *offset, size_t *size)
{
    (void)function, (void)index;
    *offset = *size = 0;
    return CUDA_ERROR_INVALID_VALUE;
}

static CUresult get_name(const char **name, CUfunction function)
{
    *name = (const char *)function;
    return CUDA_SUCCESS;
}

static CUresult get_module(CUmodule *module, CUfunction function)
{
    *module = (CUmodule)function;
    return CUDA_SUCCESS;
}

static CUresult get_attribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    (void)function;
    limit_queries += (int)attribute == LIMIT;
    *value = (int)attribute == LIMIT ? limit_in_force : 0;
    return CUDA_SUCCESS;
}

static void start(void)
{
    driver = (struct driver){.cuKernelGetParamInfo = refuse_kernel,
                             .cuFuncGetParamInfo = have_no_params,
                             .cuFuncGetName = get_name,
                             .cuFuncGetModule = get_module,
                             .cuFuncGetAttribute = get_attribute};
    for (int i = 0; i < 2 * KERNELS; i++)
        snprintf(names[i], sizeof names[i], "kernel%d", i % KERNELS);
}

TestSuite(configs, .init = start);

static struct config_key key_of(int index)
{
    return (struct config_key){.handle = handle(index), .block = {1, 1, 1}};
}

static const struct config *learn(int index, uint64_t epoch)
{
    struct config_key key = key_of(index);

    configs_learn(&key, 0, false, epoch);
    return configs_find(&key);
}

static bool change_concerns_any(int index)
{
    bool any = configs_begin_change(kernels_find_code(handle(index)));

    configs_end_change();
    return any;
}

static bool is_every_fourth(const struct config *config, const void *unused)
{
    (void)unused;
    return ((const char *)config->key.handle - names[0]) / sizeof *names % 4 == 0;
}

Test(configs, a_change_concerns_only_those_of_its_name)
{
    for (int i = 0; i < KERNELS; i += 2)
        cr_assert(learn(i, configs_epoch()));
    for (int i = 0; i < 2 * KERNELS; i++)
        cr_assert_eq(change_concerns_any(i), i % 2 == 0, "%d", i);
    cr_assert(configs_forget(is_every_fourth, NULL));
    for (int i = 0; i < 2 * KERNELS; i++)
        cr_assert_eq(change_concerns_any(i), i % 4 == 2, "%d", i);
    cr_expect(configs_begin_change((struct code){0}), "unknown code may be any");
}

Test(configs, a_new_limit_reaches_each_of_its_name)
{
    for (int i = 0; i < 2 * KERNELS; i++)
        cr_assert(learn(i, configs_epoch()));
    limit_in_force = 1024;
    limit_queries = 0;
    configs_begin_change(kernels_find_code(handle(7)));
    configs_refresh_shared_limits(kernels_find_code(handle(7)));
    configs_end_change();
    cr_expect_eq(limit_queries, 2);
    for (int i = 0; i < 2 * KERNELS; i++) {
        struct config_key key = key_of(i);

        cr_assert_eq(configs_find(&key)->shared_limit, i % KERNELS == 7 ? 1024 : 0);
    }
}

Test(configs, a_cap_outlasts_an_overlapping_change_until_a_launch_lifts_it)
{
    struct code code = kernels_find_code(handle(0));

    limit_in_force = 4096;

    const struct config *config = learn(0, configs_epoch());
    const struct config *unrelated = learn(1, configs_epoch());

    configs_begin_change(code);
    configs_begin_change(code);
    configs_cap_shared_limits(code, 1024);
    configs_cap_shared_limits(code, 2048);
    configs_refresh_shared_limits(code);
    configs_end_change();
    cr_expect_eq(config->shared_limit, 1024);
    cr_expect_eq(unrelated->shared_limit, 4096);
    configs_end_change();
    cr_expect_eq(learn(0, configs_epoch())->shared_limit, 4096);
}

static struct setting_key setting_of(int index)
{
    return (struct setting_key){handle(index), 0, LIMIT};
}

static void record(int index, int value)
{
    struct setting_key key = setting_of(index);

    settings_record(&key, kernels_find_code(key.handle), value);
}

static bool holds(int index, int value)
{
    struct setting_key key = setting_of(index);

    return settings_hold_value(&key, value);
}

Test(configs, a_launch_that_overlaps_a_change_is_not_learnt)
{
    cr_assert_not(configs_begin_change(kernels_find_code(handle(0))));

    uint64_t during = configs_epoch();

    cr_expect_null(learn(0, during));
    record(0, 1024);
    configs_end_change();
    cr_expect_null(learn(0, during));
    cr_expect_not_null(learn(0, configs_epoch()));
}

Test(configs, a_setting_is_in_doubt_once_its_name_has_had_another_value)
{
    for (int i = 0; i < KERNELS; i++)
        record(i, 1024);
    record(KERNELS + 7, 2048);
    record(KERNELS + 8, 1024);
    for (int i = 0; i < KERNELS; i++)
        cr_assert_eq(holds(i, 1024), i != 7, "%d", i);
    cr_expect(holds(KERNELS + 7, 2048));
    settings_record(&(struct setting_key){0}, (struct code){0}, 0);
    cr_expect_not(holds(0, 1024), "unknown code may be any");
}

Test(configs, a_setting_follows_its_handle_to_other_code)
{
    struct setting_key key = setting_of(0);

    record(0, 1024);
    settings_record(&key, kernels_find_code(handle(1)), 1024);
    cr_expect(holds(0, 1024));
    record(KERNELS + 1, 2048);
    cr_expect_not(holds(0, 1024));
}
