#include "shim/submit/invalidate.h"

#include "shim/graph/cache.h"
#include "shim/guard/images.h"
#include "shim/guard/sharing.h"
#include "shim/state/bypass.h"
#include "shim/state/context.h"
#include "shim/state/faults.h"
#include "shim/state/kernels.h"
#include "shim/state/loaded.h"
#include "shim/state/settings.h"
#include "shim/submit/builder.h"
#include "shim/submit/destroyed_streams.h"
#include "shim/submit/event_table.h"
#include "shim/submit/flush.h"
#include "shim/submit/ordered_memory.h"
#include "shim/submit/per_thread.h"
#include "shim/submit/pool.h"
#include "shim/submit/transfers.h"

struct config_choice {
    config_filter *matches;
    const void *subject;
};

static bool uses_chosen_config(const struct graph *graph, const void *subject)
{
    const struct config_choice *choice = subject;

    return graph_uses(graph, choice->matches, choice->subject);
}

static void retire_users(config_filter *matches, const void *subject, const char *cause)
{
    cache_retire_if(&graph_cache, uses_chosen_config, &(struct config_choice){matches, subject},
                    cause);
}

/* A graph must not outlive its code, so this cannot wait for the builder. */
static void invalidate_code(config_filter *matches, const void *subject, const char *cause)
{
    retire_users(matches, subject, cause);
    configs_forget(matches, subject);
    builder_destroy_retired();
    kernels_forget_handles();
    loaded_forget();
    settings_forget();
    faults_forget_launches();
}

static bool any_graph(const struct graph *graph, const void *subject)
{
    (void)graph, (void)subject;
    return true;
}

static bool any_config(const struct config *config, const void *subject)
{
    (void)config, (void)subject;
    return true;
}

void invalidate_everything(const char *cause)
{
    cache_retire_if(&graph_cache, any_graph, NULL, cause);
    invalidate_code(any_config, NULL, cause);
    ordered_memory_forget_all();
}

/* Otherwise the runtime's own clean-up would be reported as evictions. */
void invalidate_at_exit(void)
{
    cache_retire_if(&graph_cache, any_graph, NULL, NULL);
}

static bool is_of_module(const struct config *config, const void *module)
{
    return config->module && config->module == module;
}

void invalidate_module(CUmodule module)
{
    invalidate_code(is_of_module, module, "its module was unloaded");
    images_remove(module);
}

/* A CUfunction does not tell which library its module came from, nor does an old driver. */
static bool may_be_of_library(const struct config *config, const void *library)
{
    return !config->library || config->library == config->key.handle || config->library == library;
}

void invalidate_library(CUlibrary library)
{
    invalidate_code(may_be_of_library, library, "a library was unloaded");
    images_remove(library);
}

void invalidate_graphs_of_kernel(struct code code)
{
    retire_users(config_may_run, &code, "an attribute of a kernel changed");
}

void invalidate_kernel(struct code code)
{
    invalidate_graphs_of_kernel(code);
    if (configs_forget(config_may_run, &code))
        settings_note_loss(code);
}

static bool is_on_stream(const struct graph *graph, const void *stream)
{
    return graph->stream.stream == stream;
}

void invalidate_stream(CUstream stream)
{
    /* Before its queue goes, so that no other is assigned. */
    bool was_known = streams_forget(NULL, stream);
    bool may_build_again = bypass_reason() != REASON_MODE && bypass_reason() != REASON_DISABLED;

    pool_release(NULL, stream);
    cache_retire_if(&graph_cache, is_on_stream, stream, "its stream was destroyed");
    if (was_known && may_build_again && !destroyed_streams_note(stream))
        builder_disable("a stream was destroyed with work on it that cannot be followed");
    /* The handle may come to name another. */
    bypass_advance_epoch();
    event_table_advance_epoch();
}

bool invalidate_context(CUcontext context)
{
    bool had_streams = streams_forget(context, NULL);

    pool_release(context, NULL);
    for (unsigned i = 0; i < pool_count(); i++)
        for (unsigned slot = 0; slot < STREAM_SLOTS; slot++)
            throttle_forget(&pool_queue(i)->throttles[slot], context);
    per_thread_forget(context);
    event_table_forget(context);
    destroyed_streams_forget(context);
    images_remove_context(context);
    sharing_remove_context(context);
    return had_streams;
}

static bool touches(const struct graph *graph, const void *subject)
{
    const struct allocation *allocation = subject;

    return graph_touches(graph, allocation->base, allocation->size);
}

void invalidate_memory(const struct allocation *freed)
{
    if (transfers_may_have_node_in(freed->generation) &&
        cache_retire_if(&graph_cache, touches, freed, "memory that it sets or copies was freed"))
        transfers_note_loss();
}

bool invalidate_graphs(void)
{
    flush_pause_only();
    cache_retire_if(&graph_cache, any_graph, NULL, "the program ran out of memory");

    bool any = builder_destroy_retired();

    flush_resume();
    return any;
}
