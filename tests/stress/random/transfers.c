/* Actions that set, copy and read memory. */
#include "tests/stress/random/actions.h"

enum {
    HALF = BYTES / 2
};

struct range {
    CUdeviceptr start;
    size_t bytes;
};

/* Overwriting would hide an earlier mistake. So only the target's upper half is overwritten, after
 * it has been mixed into the lower. */
static struct range expendable_range(struct cue *cue)
{
    CUdeviceptr target = cue_claim(cue, cue->target);
    launch_absorb(cue, target, target + HALF, WORDS / 2);
    size_t offset = sizeof(uint32_t) * below(&cue->drifting, WORDS / 4);
    size_t bytes = sizeof(uint32_t) * (1 + below(&cue->drifting, WORDS / 4));
    return (struct range){target + HALF + offset, bytes};
}

/* The narrower the element, the less it covers, so each leaves a trace. */
void set_memory(struct cue *cue)
{
    struct range to = expendable_range(cue);
    size_t count = to.bytes / sizeof(uint32_t);
    uint32_t value = roll(&cue->drifting);
    uint32_t sizes = PICK(&cue->fixed, 1, 2, 4, 7, 7, 7);
    if (sizes & sizeof(uint32_t))
        DO(cue->actor, cuMemsetD32Async(to.start, value, count, cue_stream(cue)));
    if (sizes & sizeof(uint16_t))
        DO(cue->actor, cuMemsetD16Async(to.start, (uint16_t)~value, count, cue_stream(cue)));
    if (sizes & sizeof(uint8_t))
        DO(cue->actor, cuMemsetD8Async(to.start, (uint8_t)value, count, cue_stream(cue)));
}

void copy_memory(struct cue *cue)
{
    CUdeviceptr from = cue_claim(cue, cue->source) + below(&cue->drifting, HALF);
    struct range to = expendable_range(cue);
    if (one_in(&cue->fixed, 2) || cue->source->kind == PINNED || cue->target->kind == PINNED)
        DO(cue->actor, cuMemcpyAsync(to.start, from, to.bytes, cue_stream(cue)));
    else
        DO(cue->actor, cuMemcpyDtoDAsync(to.start, from, to.bytes, cue_stream(cue)));
}

static void upload_and_overwrite(struct cue *cue, struct range to)
{
    uint32_t words[WORDS];
    for (size_t i = 0; i < to.bytes / sizeof *words; i++)
        words[i] = roll(&cue->drifting);
    DO(cue->actor, cuMemcpyHtoDAsync(to.start, words, to.bytes, cue_stream(cue)));
    explicit_bzero(words, sizeof words);
}

void upload(struct cue *cue)
{
    if (cue->target->kind != PINNED)
        upload_and_overwrite(cue, expendable_range(cue));
}

void upload_pinned(struct cue *cue)
{
    if (cue->target->kind == PINNED)
        return;
    struct range to = expendable_range(cue);
    const uint32_t *from = cue->actor->table + below(&cue->drifting, WORDS / 2);
    if (one_in(&cue->fixed, 2))
        DO(cue->actor, cuMemcpyAsync(to.start, (uintptr_t)from, to.bytes, cue_stream(cue)));
    else
        DO(cue->actor, cuMemcpyHtoDAsync(to.start, from, to.bytes, cue_stream(cue)));
}

void upload_constant(struct cue *cue)
{
    CUdeviceptr data = cue_claim(cue, cue->actor->buffers);
    struct range constant;
    CHECK(cuModuleGetGlobal(&constant.start, &constant.bytes, cue->actor->module, "constant_salt"));
    upload_and_overwrite(cue, constant);
    launch_named(cue, "stir_by_variables", ARGS(&data, U32(WORDS)));
}

static void hash_mirror(void *data)
{
    struct actor *actor = data;
    actor->observed = hash_words(actor->observed, actor->mirror, WORDS);
}

void observe_from_host(struct cue *cue)
{
    struct actor *actor = cue->actor;
    CUdeviceptr data = cue_claim(cue, actor->buffers);
    if (one_in(&cue->fixed, 2) || actor->buffers->kind == PINNED)
        DO(actor, cuMemcpyAsync((uintptr_t)actor->mirror, data, BYTES, cue_stream(cue)));
    else
        DO(actor, cuMemcpyDtoHAsync(actor->mirror, data, BYTES, cue_stream(cue)));
    DO(actor, cuLaunchHostFunc(cue_stream(cue), hash_mirror, actor));
}

/* Pinned memory is read with no call but the wait. */
void read_back(struct cue *cue)
{
    struct actor *actor = cue->actor;
    if (cue->target->kind != PINNED) {
        actor_read(actor, cue->target);
        return;
    }
    WAIT(actor, cuStreamSynchronize(actor->streams[cue->target->owner]));
    actor->digest = hash_words(actor->digest, (uint32_t *)(uintptr_t)cue->target->address, WORDS);
}
