#include "shim/submit/invalidate.h"

#include "shim/graph/cache.h"
#include "shim/guard/images.h"
#include "shim/guard/sharing.h"
#include "shim/realign/staging.h"
#include "shim/state/bypass.h"
#include "shim/state/faults.h"
#include "shim/state/kernels.h"
#include "shim/state/loaded.h"
#include "shim/state/settings.h"
#include "shim/submit/builder.h"
#include "shim/submit/destroyed_streams.h"
#include "shim/submit/submit_lock.h"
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

static void forget_configs(config_filter *matches, const void *subject, const char *cause)
{
    cache_retire_if(uses_chosen_config, &(struct config_choice){matches, subject}, cause);
    configs_forget(matches, subject);
}

/* A graph must not outlive its code, so this cannot wait for the builder. */
static void forget_code(config_filter *matches, const void *subject, const char *cause)
{
    forget_configs(matches, subject, cause);
    cache_destroy_retired();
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
    cache_retire_if(any_graph, NULL, cause);
    forget_code(any_config, NULL, cause);
}

/* Otherwise the runtime's own clean-up would be reported as evictions. */
void invalidate_at_exit(void)
{
    cache_retire_if(any_graph, NULL, NULL);
}

static bool is_of_module(const struct config *config, const void *module)
{
    return config->module && config->module == module;
}

void invalidate_module(CUmodule module)
{
    forget_code(is_of_module, module, "its module was unloaded");
    images_remove(module);
}

/* A CUfunction does not tell which library, if any, its module came from. */
static bool may_be_of_library(const struct config *config, const void *library)
{
    return !config->library || config->library == library;
}

void invalidate_library(CUlibrary library)
{
    forget_code(may_be_of_library, library, "a library was unloaded");
    images_remove(library);
}

void invalidate_kernel(struct code code)
{
    forget_configs(config_may_run, &code, "an attribute of a kernel changed");
}

static bool is_on_stream(const struct graph *graph, const void *stream)
{
    return graph->stream == stream;
}

void invalidate_stream(CUstream stream)
{
    cache_retire_if(is_on_stream, stream, "its stream was destroyed");
    staging_forget_stream(stream);

    bool may_build_again = bypass_reason() == REASON_THREADS || bypass_reason() == REASON_CAPTURE;

    if (streams_forget(NULL, stream) && may_build_again && !destroyed_streams_note(stream))
        builder_disable("a stream was destroyed with work on it that cannot be followed");
}

bool invalidate_context(CUcontext context)
{
    submit_lock_take();

    bool had_lanes = streams_forget(context, NULL);

    destroyed_streams_forget(context);
    staging_forget_context(context);
    images_remove_context(context);
    sharing_remove_context(context);
    submit_lock_put();
    return had_lanes;
}

static bool touches(const struct graph *graph, const void *subject)
{
    const uint64_t *range = subject;

    return graph_touches(graph, range[0], range[1]);
}

void invalidate_memory(uint64_t base, uint64_t size)
{
    submit_lock_take();
    if (cache_retire_if(touches, (uint64_t[]){base, size},
                        "memory that it sets or copies was freed"))
        transfers_note_loss();
    submit_lock_put();
}

bool invalidate_graphs(void)
{
    submit_lock_take();
    cache_retire_if(any_graph, NULL, "the program ran out of memory");

    bool any = cache_destroy_retired();

    submit_lock_put();
    return any;
}
