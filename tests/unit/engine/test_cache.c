#include <criterion/criterion.h>

#include "shim/graph/cache.h"

enum {
    WARMUP = 3,
    KERNELS = 8,
    NODES = 4
};

static struct cache cache;
static struct kernel kernels[KERNELS];
static struct config configs[KERNELS];
static struct cache_outcome miss;

/* NODES launches of one kernel. It is valid until the next call. */
static const struct batch *batch_of(unsigned kernel, uintptr_t stream)
{
    static struct op op = {.size = sizeof op, .kind = OP_KERNEL};
    static const struct op *ops[NODES] = {&op, &op, &op, &op};
    static struct batch batch = {
        .mode = SUBMIT_GRAPHS, .count = NODES, .launches = NODES, .ops = ops};

    configs[kernel].kernel = &kernels[kernel];
    configs[kernel].family = kernel;
    op.kernel.config = &configs[kernel];
    batch.stream.stream = (CUstream)stream;
    return &batch;
}

static void start(void)
{
    cache_init(&cache, 2 * graph_reckon_bytes(batch_of(0, 1)), WARMUP);
}

TestSuite(cache, .init = start);

static void build_pending(void)
{
    for (struct graph *graph; (graph = cache_acquire_pending(&cache, 0));)
        cache_release_built(&cache, graph);
}

/* Returns whether it was replayed. */
static bool send(unsigned kernel, uintptr_t stream)
{
    const struct batch *batch = batch_of(kernel, stream);
    struct graph *graph = cache_acquire(&cache, batch, &miss);

    if (graph)
        cache_release_replayed(&cache, graph, batch, 0);
    return graph != NULL;
}

static void warm_up(unsigned kernel)
{
    for (int i = 0; i < WARMUP; i++)
        cr_assert_not(send(kernel, 1));
    build_pending();
}

static bool any(const struct graph *graph, const void *unused)
{
    (void)graph, (void)unused;
    return true;
}

Test(cache, a_shape_is_replayed_once_it_is_warm_and_built)
{
    cr_assert(!send(0, 1) && miss.reason == REASON_WARMUP && !miss.is_familiar);
    cr_assert(!send(0, 1) && miss.is_familiar && !cache_has_pending(&cache));
    cr_assert(!send(0, 1) && miss.reason == REASON_BUSY && cache_has_pending(&cache));
    cr_assert(cache_has_pending_on(&cache, 0) && !cache_has_pending_on(&cache, 1));
    build_pending();
    cr_assert(send(0, 1) && !cache_has_pending(&cache));
}

Test(cache, a_graph_serves_only_its_own_stream_and_kernels)
{
    warm_up(0);
    cr_assert(!send(0, 2) && !send(1, 1) && send(0, 1));
}

Test(cache, a_collision_of_hashes_replays_nothing)
{
    warm_up(0);

    const struct batch *other = batch_of(1, 1);

    configs[1].family = configs[0].family;
    cr_assert_null(cache_acquire(&cache, other, &miss));
}

Test(cache, when_full_it_evicts_only_what_has_long_been_unused)
{
    warm_up(0);
    warm_up(1);
    warm_up(2);
    cr_assert_eq(miss.reason, REASON_CACHE_FULL);
    for (int i = 0; i < 1000; i++)
        send(1, 1);
    cr_assert(!send(2, 1) && miss.wasted_nodes == NODES);
    build_pending();
    cr_assert(send(2, 1) && send(1, 1) && !send(0, 1));
}

Test(cache, a_graph_in_use_outlives_its_retirement)
{
    warm_up(0);

    const struct batch *batch = batch_of(0, 1);
    struct graph *graph = cache_acquire(&cache, batch, &miss);

    cr_assert(cache_retire_if(&cache, any, NULL, "a test"));
    cr_assert_null(cache_take_retired(&cache));
    cache_release_replayed(&cache, graph, batch, 0);
    cr_assert_not(send(0, 1));
    cr_assert_eq(cache_take_retired(&cache), graph);
    free(graph);
}

Test(cache, a_graph_that_is_retired_while_it_is_built_is_never_replayed)
{
    for (int i = 0; i < WARMUP; i++)
        send(0, 1);

    struct graph *graph = cache_acquire_pending(&cache, 0);

    cache_retire_if(&cache, any, NULL, "a test");
    cache_release_built(&cache, graph);
    cr_assert(!send(0, 1) && cache.bytes == 0);
    free(cache_take_retired(&cache));
}

Test(cache, a_refused_shape_says_so_and_waits_longer)
{
    warm_up(0);
    cache_release_refused(&cache, cache_acquire(&cache, batch_of(0, 1), &miss));
    warm_up(0);
    cr_assert(miss.reason == REASON_REFUSED && !send(0, 1));
}
