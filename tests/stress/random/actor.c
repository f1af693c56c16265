/* An actor's belongings, and the order among its streams. */
#include "tests/stress/random/actor.h"

bool tracing;
pthread_mutex_t whole_context = PTHREAD_MUTEX_INITIALIZER;

void actor_note(struct actor *actor, CUresult result, const char *call, bool may_fail)
{
    bool is_surprise = result != CUDA_SUCCESS && !may_fail;
    actor->digest = hash_words(actor->digest, U32(result), 1);
    actor->surprises += is_surprise;
    if (tracing || (is_surprise && actor->surprises == 1))
        fprintf(stderr, "%.*s: %d\n", (int)strcspn(call, "("), call, result);
}

void actor_create_stream(struct actor *actor, enum stream_slot stream)
{
    actor->streams[stream] =
        new_stream(stream < BLOCKING ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT);
}

void actor_load_module(struct actor *actor)
{
    CHECK(cuModuleLoadData(&actor->module, kernel_image()));
}

void actor_load_library(struct actor *actor)
{
    CHECK(cuLibraryLoadData(&actor->library, kernel_image(), NULL, NULL, 0, NULL, NULL, 0));
}

void actor_allocate(struct actor *actor, struct buffer *buffer, struct dice *dice)
{
    CUstream stream = actor->streams[buffer->owner];
    size_t pitch;
    buffer->kind = one_in(dice, 2) ? PLAIN : below(dice, MEMORY_KINDS);
    if (actor->keeps_to_device && (buffer->kind == MANAGED || buffer->kind == PINNED))
        buffer->kind = PLAIN;
    if (buffer->kind == PLAIN)
        CHECK(cuMemAlloc(&buffer->address, (size_t)BYTES * PICK(dice, 1, 1, 3)));
    else if (buffer->kind == PITCHED)
        CHECK(cuMemAllocPitch(&buffer->address, &pitch, BYTES, 1, sizeof(uint32_t)));
    else if (buffer->kind == MANAGED)
        CHECK(cuMemAllocManaged(&buffer->address, BYTES, CU_MEM_ATTACH_GLOBAL));
    else if (buffer->kind == PINNED)
        buffer->address = (uintptr_t)new_pinned(WORDS);
    else
        CHECK(cuMemAllocAsync(&buffer->address, BYTES, stream));
    DO(actor, cuMemsetD32Async(buffer->address, roll(dice), WORDS, stream));
}

/* Work on the buffer may still be under way: each of these waits for it. */
void actor_free(struct actor *actor, struct buffer *buffer)
{
    if (buffer == actor->own_graph.target || buffer == actor->own_graph.source)
        actor_drop_graph(actor);
    if (buffer->kind == POOLED)
        DO(actor, cuMemFreeAsync(buffer->address, actor->streams[buffer->owner]));
    else if (buffer->kind == PINNED)
        DO(actor, cuMemFreeHost((void *)(uintptr_t)buffer->address));
    else
        DO(actor, cuMemFree(buffer->address));
}

void actor_drop_graph(struct actor *actor)
{
    if (actor->own_graph.exec)
        DO(actor, cuGraphExecDestroy(actor->own_graph.exec));
    actor->own_graph.exec = NULL;
}

void actor_create(struct actor *actor, CUcontext context, struct dice *dice, bool keeps_to_device)
{
    *actor = (struct actor){
        .context = context,
        .streams = {[LEGACY] = NULL, [PER_THREAD] = CU_STREAM_PER_THREAD},
        .events = {new_event(CU_EVENT_DISABLE_TIMING), new_event(CU_EVENT_DEFAULT)},
        .claims = below(dice, WAYS_TO_CLAIM),
        .keeps_to_device = keeps_to_device,
        .mirror = new_pinned(WORDS),
        .table = new_pinned(WORDS),
    };
    for (int i = 0; i < WORDS; i++)
        actor->table[i] = roll(dice);
    actor_load_module(actor);
    actor_load_library(actor);
    for (enum stream_slot stream = 0; stream < CREATED_STREAMS; stream++)
        actor_create_stream(actor, stream);
    for (int i = 0; i < BUFFERS; i++) {
        actor->buffers[i].last_use = new_event(CU_EVENT_DISABLE_TIMING);
        actor_allocate(actor, &actor->buffers[i], dice);
    }
}

static bool are_ordered(enum stream_slot first, enum stream_slot second)
{
    return first == second || (first == LEGACY && second >= BLOCKING) ||
           (second == LEGACY && first >= BLOCKING);
}

static void follow(struct actor *actor, enum stream_slot stream, enum stream_slot leader)
{
    bool is_new = actor->claims == BY_NEW_EVENT;
    CUevent event = is_new ? new_event(CU_EVENT_DISABLE_TIMING) : actor->events[actor->claims];
    DO(actor, cuEventRecord(event, actor->streams[leader]));
    DO(actor, cuStreamWaitEvent(actor->streams[stream], event, 0));
    if (is_new)
        DO(actor, cuEventDestroy(event));
}

CUdeviceptr actor_claim(struct actor *actor, struct buffer *buffer, enum stream_slot stream)
{
    if (buffer->is_recorded)
        DO(actor, cuStreamWaitEvent(actor->streams[stream], buffer->last_use, 0));
    else if (!are_ordered(buffer->owner, stream))
        follow(actor, stream, buffer->owner);
    buffer->is_recorded = false;
    buffer->owner = stream;
    return buffer->address;
}

void actor_vacate(struct actor *actor, enum stream_slot stream)
{
    for (struct buffer *buffer = actor->buffers; buffer < actor->buffers + BUFFERS; buffer++)
        if (buffer->owner == stream)
            actor_claim(actor, buffer, stream == NON_BLOCKING ? OTHER_NON_BLOCKING : NON_BLOCKING);
}

void actor_read(struct actor *actor, struct buffer *buffer)
{
    uint32_t words[WORDS] = {0};
    WAIT(actor, cuMemcpyDtoH(words, actor_claim(actor, buffer, LEGACY), BYTES));
    actor->digest = hash_words(actor->digest, words, WORDS);
}

void actor_finish(struct actor *actor)
{
    WAIT(actor, cuCtxSynchronize());
    for (int i = 0; i < BUFFERS; i++)
        actor_read(actor, &actor->buffers[i]);
    actor->digest = hash_words(actor->digest, &actor->observed, 1);
    actor_drop_graph(actor);
}
