/* Actions that launch kernels. */
#include "tests/stress/random/actions.h"

CUfunction module_kernel(const struct actor *actor, const char *name)
{
    CUfunction function;
    CHECK(cuModuleGetFunction(&function, actor->module, name));
    return function;
}

CUkernel library_kernel(const struct actor *actor, const char *name)
{
    CUkernel kernel;
    CHECK(cuLibraryGetKernel(&kernel, actor->library, name));
    return kernel;
}

static CUfunction either_kernel(struct cue *cue, const char *name)
{
    return one_in(&cue->fixed, 3) ? (CUfunction)library_kernel(cue->actor, name)
                                  : module_kernel(cue->actor, name);
}

static CUlaunchConfig usual_config(const struct cue *cue)
{
    return job_config((struct job){.stream = cue_stream(cue)}, NULL, 0);
}

static CUresult launch(struct cue *cue, CUlaunchConfig config, CUfunction function,
                       void **arguments, void **extra)
{
    cue->actor->launches++;
    if (config.numAttrs || one_in(&cue->fixed, 4))
        return cuLaunchKernelEx(&config, function, arguments, extra);
    return cuLaunchKernel(function, config.gridDimX, config.gridDimY, config.gridDimZ,
                          config.blockDimX, config.blockDimY, config.blockDimZ,
                          config.sharedMemBytes, config.hStream, arguments, extra);
}

void launch_named(struct cue *cue, const char *name, void **arguments)
{
    DO(cue->actor,
       launch(cue, usual_config(cue), module_kernel(cue->actor, name), arguments, NULL));
}

void launch_absorb(struct cue *cue, CUdeviceptr to, CUdeviceptr from, uint32_t count)
{
    launch_named(cue, "absorb", ARGS(&to, &from, &count));
}

static void launch_stir(struct cue *cue, CUlaunchConfig config, const char *name, CUdeviceptr data)
{
    struct {
        CUdeviceptr data;
        uint32_t count, salt;
    } packed = {data, WORDS, roll(one_in(&cue->fixed, 2) ? &cue->fixed : &cue->drifting)};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &(size_t){sizeof packed}, CU_LAUNCH_PARAM_END};
    void *arguments[] = {&packed.data, &packed.count, &packed.salt};
    CUfunction function = either_kernel(cue, name);
    bool is_packed = one_in(&cue->fixed, 5);
    DO(cue->actor,
       launch(cue, config, function, is_packed ? NULL : arguments, is_packed ? extra : NULL));
}

void launch_chain(struct cue *cue)
{
    CUdeviceptr target = cue_claim(cue, cue->target);
    CUdeviceptr source = cue_claim(cue, cue->source);
    for (uint32_t left = PICK(&cue->fixed, 1, 2, 3, 4, 4, 6, 6, 9, 14, 40); left > 0; left--) {
        uint32_t kind = below(&cue->fixed, 3);
        if (kind == 0)
            launch_absorb(cue, target, one_in(&cue->drifting, 4) ? target : source, WORDS);
        else
            launch_stir(cue, usual_config(cue), kind == 1 ? "stir" : "twist", target);
    }
}

/* A claim may rest on the legacy stream's implicit order, which a refused launch does not make. */
static CUdeviceptr claim_before_failure(struct cue *cue)
{
    CUdeviceptr target = cue_claim(cue, cue->target);
    launch_stir(cue, usual_config(cue), "stir", target);
    return target;
}

/* Some ask for more shared memory than limit_shared_memory() has left them. */
void launch_shapes(struct cue *cue)
{
    CUdeviceptr target = claim_before_failure(cue);
    CUfunction function = either_kernel(cue, "stir_by_shape");
    CUlaunchConfig config = usual_config(cue);
    for (uint32_t left = 1 + below(&cue->fixed, 4); left > 0; left--) {
        config.blockDimX = PICK(&cue->fixed, 32, 64, 96);
        config.gridDimX = 1 + below(&cue->drifting, 8);
        config.gridDimY = 1 + below(&cue->drifting, 2);
        config.sharedMemBytes = PICK(&cue->drifting, 0, 0, 0, 256, 256, 4096, 20000, 60000);
        TRY(cue->actor, launch(cue, config, function, ARGS(&target, U32(WORDS)), NULL));
    }
}

/* Older GPUs have no clusters, and now and then the grid is no multiple of the cluster. */
void launch_with_attributes(struct cue *cue)
{
    CUdeviceptr target = cue_claim(cue, cue->target);
    CUlaunchAttribute attribute = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                   .value.clusterDim = {PICK(&cue->fixed, 2, 4), 1, 1}};
    CUlaunchConfig config = job_config((struct job){.stream = cue_stream(cue)}, &attribute, 1);
    CUfunction function = either_kernel(cue, "stir_by_shape");
    config.gridDimX = PICK(&cue->drifting, 4, 4, 8, 8, 12, 6);
    TRY(cue->actor, launch(cue, config, function, ARGS(&target, U32(WORDS)), NULL));

    attribute = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                    .value.programmaticStreamSerializationAllowed = 1};
    for (uint32_t left = 1 + below(&cue->fixed, 3); left > 0; left--)
        launch_stir(cue, config, "stir_dependent", target);
}

/* The huge ones soon take the queue round its ring. */
void launch_with_structs(struct cue *cue)
{
    struct padded padded;
    memset(&padded, (int)below(&cue->drifting, 256), sizeof padded);
    padded.data = (uint32_t *)(uintptr_t)cue_claim(cue, cue->target);
    padded.input = (uint32_t *)(uintptr_t)cue_claim(cue, cue->source);
    padded.count = WORDS;
    launch_named(cue, "absorb_padded", ARGS(&padded));

    struct huge huge = {0};
    for (uint32_t left = PICK(&cue->fixed, 0, 0, 1, 1, 2, 10); left > 0; left--) {
        huge.words[HUGE_WORDS - 1 - left] = roll(&cue->drifting);
        launch_named(cue, "absorb_huge", ARGS(&padded.data, U32(HUGE_WORDS), &huge));
    }
}

/* The kernel needs no alignment, so CGSHIM_REALIGN=copy must not change what it does. */
void launch_misaligned(struct cue *cue)
{
    CUdeviceptr target = cue_claim(cue, cue->target);
    CUdeviceptr source = cue_claim(cue, cue->source);
    launch_absorb(cue, target, source, WORDS);
    target += sizeof(uint32_t) * below(&cue->drifting, 4);
    source += sizeof(uint32_t) * below(&cue->drifting, 4);
    launch_absorb(cue, target, source, WORDS - 4);
}

void launch_invalid(struct cue *cue)
{
    CUdeviceptr target = claim_before_failure(cue);
    CUlaunchConfig config = usual_config(cue);
    void **arguments = ARGS(&target, U32(WORDS), U32(1));
    const struct {
        unsigned *field;
        unsigned value;
    } flaws[] = {{&config.gridDimX, 0},
                 {&config.gridDimY, 65536},
                 {&config.blockDimX, 2048},
                 {&config.blockDimZ, 0},
                 {&config.sharedMemBytes, 1 << 20}};
    uint32_t flaw = below(&cue->drifting, LENGTH(flaws) + 2);
    if (flaw < LENGTH(flaws))
        *flaws[flaw].field = flaws[flaw].value;
    else if (flaw == LENGTH(flaws))
        arguments = NULL;
    TRY(cue->actor, launch(cue, config, either_kernel(cue, "stir"), arguments, NULL));
}

void launch_unholdable(struct cue *cue)
{
    CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    bool is_cooperative = one_in(&cue->fixed, 2);
    launch_stir(cue,
                job_config((struct job){.stream = cue_stream(cue)}, &cooperative, is_cooperative),
                is_cooperative ? "stir" : "ncclDevKernel_Test", cue_claim(cue, cue->target));
}
