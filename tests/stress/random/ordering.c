/* Actions with forks, events and stream-ordered memory. */
#include "tests/stress/random/actions.h"

static void stir(struct cue *cue, struct buffer *buffer)
{
    CUdeviceptr data = cue_claim(cue, buffer);
    launch_named(cue, "stir", ARGS(&data, U32(WORDS), U32(roll(&cue->drifting))));
}

/* The source goes to another stream and comes back, while the target may be worked on. */
void fork_and_join(struct cue *cue)
{
    struct cue side = *cue;
    side.stream = cue->stream < CREATED_STREAMS ? cue->stream ^ 1 : NON_BLOCKING;
    for (uint32_t left = PICK(&cue->fixed, 1, 2, 5); left > 0; left--) {
        stir(cue, cue->source);
        for (uint32_t more = PICK(&cue->fixed, 1, 1, 3); more > 0; more--)
            stir(&side, cue->source);
        if (one_in(&cue->fixed, 2))
            stir(cue, cue->target);
        CUdeviceptr source = cue_claim(cue, cue->source);
        launch_absorb(cue, cue_claim(cue, cue->target), source, WORDS);
    }
}

/* Whoever claims the buffer next waits for this record, however much comes in between. */
void record_use(struct cue *cue)
{
    struct buffer *buffer = cue->target;
    stir(cue, buffer);
    if (one_in(&cue->fixed, 2)) {
        DO(cue->actor, cuEventDestroy(buffer->last_use));
        buffer->last_use = new_event(CU_EVENT_DISABLE_TIMING);
    }
    DO(cue->actor, cuEventRecord(buffer->last_use, cue_stream(cue)));
    buffer->is_recorded = true;
}

/* Once the host has seen the record, any stream may use the buffer with no wait. */
void look_at_record(struct cue *cue)
{
    struct buffer *buffer = cue->target;
    CUresult answer = CUDA_ERROR_NOT_READY;
    if (!buffer->is_recorded)
        record_use(cue);
    if (one_in(&cue->fixed, 2))
        answer = cuEventSynchronize(buffer->last_use);
    while (answer == CUDA_ERROR_NOT_READY && (answer = cuEventQuery(buffer->last_use)))
        usleep(20);
    WAIT(cue->actor, answer);
    buffer->owner = cue->stream;
    stir(cue, buffer);
}

void use_temporaries(struct cue *cue)
{
    CUdeviceptr target = cue_claim(cue, cue->target);
    for (uint32_t left = PICK(&cue->fixed, 1, 3, 6); left > 0; left--) {
        CUdeviceptr temporary = 0;
        size_t bytes = (size_t)BYTES * PICK(&cue->fixed, 1, 1, 2);
        DO(cue->actor, cuMemAllocAsync(&temporary, bytes, cue_stream(cue)));
        launch_named(cue, "fill", ARGS(&temporary, U32(WORDS), U32(roll(&cue->drifting))));
        launch_absorb(cue, target, temporary, WORDS);
        DO(cue->actor, cuMemFreeAsync(temporary, cue_stream(cue)));
    }
}
