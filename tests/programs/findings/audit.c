/* Programs with graphs of their own. A kernel that may be stale is given no words to read, so that
 * launching it does no harm. */
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "tests/programs/findings/findings.h"

enum {
    REPLAYS = 3,
    GRANULE = 2 << 20,
    EXPORTS = 2,
};

static CUgraph new_graph(void)
{
    CUgraph graph;
    CHECK(cuGraphCreate(&graph, 0));
    return graph;
}

static void begin_capture(struct job job)
{
    CHECK(cuStreamBeginCapture(job.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

static CUgraph end_capture(struct job job)
{
    CUgraph graph;
    CHECK(cuStreamEndCapture(job.stream, &graph));
    return graph;
}

static CUgraph capture_reader(struct job job, CUdeviceptr input)
{
    begin_capture(job);
    job_chain(job, 1);
    LAUNCH(job, job_kernel(job, "absorb_any"), &job.data, &input, U32(0));
    return end_capture(job);
}

#define READER_PARAMS(job, input)                                                         \
    (&(CUDA_KERNEL_NODE_PARAMS){job_kernel(job, "absorb_any"), BLOCKS, 1, 1, BLOCK, 1, 1, \
                                .kernelParams = ARGS(&(job).data, &(input), U32(0))})

static CUgraph build_reader(struct job job, CUdeviceptr input, CUgraphNode *node)
{
    CUgraph graph = new_graph();
    CHECK(cuGraphAddKernelNode(node, graph, NULL, 0, READER_PARAMS(job, input)));
    return graph;
}

static CUgraph embed(CUgraph child, CUgraphNode *node)
{
    CUgraph parent = new_graph();
    CHECK(cuGraphAddChildGraphNode(node, parent, NULL, 0, child));
    CHECK(cuGraphDestroy(child));
    return parent;
}

static CUgraphExec instantiate(CUgraph graph)
{
    CUgraphExec exec;
    CHECK(cuGraphInstantiate(&exec, graph, 0));
    return exec;
}

static void replay(struct job job, CUgraphExec exec, const char *label)
{
    CUresult result = CUDA_SUCCESS;
    for (int i = 0; i < REPLAYS; i++)
        result = cuGraphLaunch(exec, job.stream);
    job_sync(job);
    show(label, result);
}

/* The graph must be sound until `input` is freed. */
static void replay_round_free(struct job job, CUgraphExec exec, CUdeviceptr input)
{
    replay(job, exec, "before");
    CHECK(cuMemFree(input));
    replay(job, exec, "after");
}

/* It allocates for itself, has a dead pointer in a struct, and runs among unrelated frees. */
void audit_sound(void)
{
    struct job job = job_create();
    CUdeviceptr dead = new_buffer(1);
    CUdeviceptr scratch;
    CHECK(cuMemFree(dead));
    begin_capture(job);
    CHECK(cuMemAllocAsync(&scratch, BYTES, job.stream));
    CHECK(cuMemsetD32Async(scratch, 7, WORDS, job.stream));
    job_absorb(job, scratch);
    CHECK(cuMemFreeAsync(scratch, job.stream));
    LAUNCH(job, job_kernel(job, "absorb_twice"), &job.data,
           &(struct padded){.data = (uint32_t *)job.data, .input = (uint32_t *)dead});
    CUgraphExec exec = instantiate(end_capture(job));
    for (uint32_t round = 0; round < 3; round++)
        replay_round_free(job, exec, new_buffer(round));
    job_print(job);
}

void audit_captured(void)
{
    struct job job = job_create();
    CUdeviceptr input = new_buffer(1);
    CUgraph graph = capture_reader(job, input);
    CUgraphExec exec = instantiate(graph);
    CHECK(cuGraphDestroy(graph));
    replay_round_free(job, exec, input);
    job_print(job);
}

static CUdeviceptr new_pooled(struct job job)
{
    CUdeviceptr memory;
    CHECK(cuMemAllocAsync(&memory, BYTES, job.stream));
    return memory;
}

/* The input comes and goes among other short-lived allocations. */
void audit_pooled(void)
{
    struct job job = job_create();
    CHECK(cuMemFreeAsync(new_pooled(job), job.stream));
    CUdeviceptr input = new_pooled(job);
    CUgraphExec exec = instantiate(capture_reader(job, input));
    CHECK(cuMemFreeAsync(new_pooled(job), job.stream));
    replay(job, exec, "before");
    CHECK(cuMemFreeAsync(input, job.stream));
    replay(job, exec, "after");
}

/* The weights are reloaded even before the graph is instantiated. */
void audit_reallocated(void)
{
    struct job job = job_create();
    CUdeviceptr input = new_buffer(1);
    CUgraph graph = capture_reader(job, input);
    CHECK(cuMemFree(input));
    EXPECT(new_buffer(2) == input);
    replay(job, instantiate(graph), "after");
}

void audit_in_struct(void)
{
    struct job job = job_create();
    CUdeviceptr input = new_buffer(1);
    begin_capture(job);
    LAUNCH(job, job_kernel(job, "absorb_twice"), &job.data,
           &(struct padded){.data = (uint32_t *)job.data, .input = (uint32_t *)input});
    replay_round_free(job, instantiate(end_capture(job)), input);
}

void audit_clone(void)
{
    struct job job = job_create();
    CUdeviceptr input = new_buffer(1);
    CUgraph graph = capture_reader(job, input);
    CUgraph clone;
    CHECK(cuGraphClone(&clone, graph));
    CHECK(cuGraphDestroy(graph));
    replay_round_free(job, instantiate(clone), input);
}

void audit_child(void)
{
    struct job job = job_create();
    CUdeviceptr input = new_buffer(1);
    CUgraphNode node;
    CUgraph graph = embed(embed(build_reader(job, input, &node), &node), &node);
    replay_round_free(job, instantiate(graph), input);
}

/* In each of these three, an update mends the graph, and later the new input is freed too. */
void audit_child_updated(void)
{
    struct job job = job_create();
    CUdeviceptr inputs[] = {new_buffer(1), new_buffer(2)};
    CUgraphNode holder;
    CUgraphExec exec = instantiate(embed(capture_reader(job, inputs[0]), &holder));
    CHECK(cuMemFree(inputs[0]));
    CHECK(cuGraphExecChildGraphNodeSetParams(exec, holder, capture_reader(job, inputs[1])));
    replay_round_free(job, exec, inputs[1]);
}

void audit_node_updated(void)
{
    struct job job = job_create();
    CUdeviceptr inputs[] = {new_buffer(1), new_buffer(2), new_buffer(3)};
    CUgraphNode node;
    CUgraph graph = build_reader(job, inputs[0], &node);
    CHECK(cuGraphKernelNodeSetParams(node, READER_PARAMS(job, inputs[1])));
    CUgraphExec exec = instantiate(graph);
    replay_round_free(job, exec, inputs[0]);
    CHECK(cuMemFree(inputs[1]));
    CHECK(cuGraphExecKernelNodeSetParams(exec, node, READER_PARAMS(job, inputs[2])));
    replay_round_free(job, exec, inputs[2]);
}

void audit_graph_updated(void)
{
    struct job job = job_create();
    CUdeviceptr inputs[] = {new_buffer(1), new_buffer(2)};
    CUgraphExec exec = instantiate(capture_reader(job, inputs[0]));
    CUgraphExecUpdateResultInfo outcome;
    replay(job, exec, "first");
    CHECK(cuMemFree(inputs[0]));
    CHECK(cuGraphExecUpdate(exec, capture_reader(job, inputs[1]), &outcome));
    replay_round_free(job, exec, inputs[1]);
}

void audit_disabled(void)
{
    struct job job = job_create();
    CUdeviceptr input = new_buffer(1);
    CUgraphNode node;
    CUgraphExec exec = instantiate(build_reader(job, input, &node));
    CHECK(cuGraphNodeSetEnabled(exec, node, 0));
    replay_round_free(job, exec, input);
    CHECK(cuGraphNodeSetEnabled(exec, node, 1));
    replay(job, exec, "enabled");
    CHECK(cuGraphExecDestroy(exec));
}

/* These nodes would touch the freed memory, so it is for CGSHIM_AUDIT=error alone. */
void audit_transfers(void)
{
    struct job job = job_create();
    CUdeviceptr input = new_buffer(1);
    begin_capture(job);
    CHECK(cuMemsetD32Async(input, 7, WORDS, job.stream));
    CHECK(cuMemcpyDtoDAsync(job.data, input, BYTES, job.stream));
    replay_round_free(job, instantiate(end_capture(job)), input);
}

/* Each program below launches sound graphs, and ends with a stale one that is much like them. */

static void replay_sound(struct job job, CUgraphExec exec)
{
    CHECK(cuGraphLaunch(exec, job.stream));
    job_sync(job);
}

static void launch_reader(struct job job, CUdeviceptr input)
{
    LAUNCH(job, job_kernel(job, "absorb_any"), &job.data, &input, U32(0));
}

static CUgraphExec new_reader(struct job job, CUdeviceptr input)
{
    begin_capture(job);
    launch_reader(job, input);
    return instantiate(end_capture(job));
}

static void end_with_freed_input(struct job job)
{
    CUdeviceptr input = new_buffer(1);
    replay_round_free(job, new_reader(job, input), input);
}

/* The address is given in each of the ways, and is later allocated and freed once more. */
void audit_dead_when_given(void)
{
    struct job job = job_create();
    CUdeviceptr dead = new_buffer(1);
    CUgraphNode node;
    CUgraphExec updated = instantiate(build_reader(job, dead, &node));
    CHECK(cuMemFree(dead));
    CHECK(cuGraphExecKernelNodeSetParams(updated, node, READER_PARAMS(job, dead)));
    CUgraphExec execs[] = {updated, new_reader(job, dead),
                           instantiate(build_reader(job, dead, &node))};
    for (uint32_t i = 0; i < 6; i++) {
        replay_sound(job, execs[i % 3]);
        CHECK(cuMemFree(new_buffer(i)));
    }
    end_with_freed_input(job);
}

/* Before the stale graph is instantiated, another carries its freed input as left-over bytes. */
void audit_given_again(void)
{
    struct job job = job_create();
    CUdeviceptr input = new_buffer(1);
    CUgraphNode node;
    CUgraph stale = build_reader(job, input, &node);
    CHECK(cuMemFree(input));
    begin_capture(job);
    LAUNCH(job, job_kernel(job, "absorb_twice"), &job.data,
           &(struct padded){.data = (uint32_t *)job.data, .input = (uint32_t *)input});
    replay_sound(job, instantiate(end_capture(job)));
    replay(job, instantiate(stale), "after");
}

/* The end of one buffer is where its neighbour used to begin. An empty tensor's pointer is null. */
void audit_past_the_end(void)
{
    struct job job = job_create();
    CUdeviceptr input = new_buffer(1);
    CUdeviceptr neighbour = new_buffer(2);
    CHECK(cuMemFree(neighbour));
    replay_sound(job, new_reader(job, input + BYTES));
    replay_sound(job, new_reader(job, 0));
    replay_round_free(job, new_reader(job, input + BYTES - sizeof(uint32_t)), input);
}

void audit_after_reset(void)
{
    struct job job = job_create();
    CUdeviceptr old = new_buffer_at(GRANULE, 0, 1);
    replay_sound(job, new_reader(job, old));
    CHECK(cuDevicePrimaryCtxReset(0));
    open_device(0);
    job = job_create();
    replay_sound(job, new_reader(job, old));
    end_with_freed_input(job);
}

static CUdeviceptr reserve(size_t size, CUdeviceptr hint)
{
    CUdeviceptr range;
    CHECK(cuMemAddressReserve(&range, size, 0, hint, 0));
    return range;
}

static void map(CUdeviceptr address, size_t size)
{
    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle memory;
    CHECK(cuMemCreate(&memory, size, &kind, 0));
    CHECK(cuMemMap(address, size, 0, memory, 0));
    CHECK(cuMemRelease(memory));
    CHECK(cuMemSetAccess(address, size, &access, 1));
}

static CUdeviceptr new_mapping(void)
{
    CUdeviceptr range = reserve(GRANULE, 0);
    map(range, GRANULE);
    return range;
}

/* The host is given the addresses of device memory that has been freed. */
static void *turn_into_host_memory(CUdeviceptr mapping)
{
    CHECK(cuMemUnmap(mapping, GRANULE));
    CHECK(cuMemAddressFree(mapping, GRANULE));
    void *memory = mmap((void *)mapping, GRANULE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    EXPECT(memory == (void *)mapping);
    return memory;
}

/* A graph is given host memory while it is there, and when it has gone as a thread's stack does. */
void audit_host_address(void)
{
    struct job job = job_create();
    void *host = turn_into_host_memory(new_mapping());
    CUgraphExec exec = new_reader(job, (CUdeviceptr)host);
    replay_sound(job, exec);
    EXPECT(munmap(host, GRANULE) == 0);
    CHECK(cuMemFree(new_buffer(1)));
    replay_sound(job, exec);
    replay_sound(job, new_reader(job, (CUdeviceptr)host));
    end_with_freed_input(job);
}

void audit_freed_in_capture(void)
{
    struct job job = job_create();
    CUdeviceptr mappings[] = {new_mapping(), new_mapping(), new_mapping()};
    CHECK(cuStreamBeginCapture(job.stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    launch_reader(job, (CUdeviceptr)turn_into_host_memory(mappings[0]));
    CHECK(cuMemUnmap(mappings[1], GRANULE));
    replay_sound(job, instantiate(end_capture(job)));
    replay_sound(job, new_reader(job, mappings[1]));

    CHECK(cuStreamBeginCapture(job.stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    launch_reader(job, mappings[2]);
    CHECK(cuMemUnmap(mappings[2], GRANULE));
    replay(job, instantiate(end_capture(job)), "after");
}

/* One mapping is replaced, split, merged and split again. At last only its first half comes back.
 */
void audit_remapped(void)
{
    const size_t size = 2 * (size_t)GRANULE;
    struct job job = job_create();
    CUdeviceptr range = reserve(size, 0);
    map(range, size);
    begin_capture(job);
    job_absorb(job, range);
    launch_reader(job, range + GRANULE);
    CUgraphExec exec = instantiate(end_capture(job));
    size_t piece = size;
    for (int round = 0; round < 5; round++) {
        for (size_t offset = 0; offset < size; offset += piece)
            CHECK(cuMemUnmap(range + offset, piece));
        piece = round % 2 ? GRANULE : size;
        for (size_t offset = 0; offset < size; offset += piece)
            map(range + offset, piece);
        replay_sound(job, exec);
    }
    CHECK(cuMemUnmap(range, size));
    map(range, GRANULE);
    replay(job, exec, "after");
}

/* The range itself is given up, and reserved again by its address. */
void audit_reserved_again(void)
{
    struct job job = job_create();
    CUdeviceptr range = new_mapping();
    CUgraphExec exec = new_reader(job, range);
    CHECK(cuMemUnmap(range, GRANULE));
    CHECK(cuMemAddressFree(range, GRANULE));
    EXPECT(reserve(GRANULE, range) == range);
    map(range, GRANULE);
    replay_sound(job, exec);
    CHECK(cuMemUnmap(range, GRANULE));
    replay(job, exec, "after");
}

static void *new_registered(void)
{
    void *host = aligned_alloc(GRANULE, GRANULE);
    EXPECT(host);
    memset(host, 1, GRANULE);
    CHECK(cuMemHostRegister(host, GRANULE, CU_MEMHOSTREGISTER_DEVICEMAP));
    return host;
}

void audit_registered_again(void)
{
    struct job job = job_create();
    void *host = new_registered();
    CUgraphExec exec = new_reader(job, (CUdeviceptr)host);
    CHECK(cuMemHostUnregister(host));
    replay_sound(job, new_reader(job, (CUdeviceptr)host));
    CHECK(cuMemHostRegister(host, GRANULE / 2, CU_MEMHOSTREGISTER_DEVICEMAP));
    replay_sound(job, exec);
    CHECK(cuMemHostUnregister(host));
    replay(job, exec, "after");
    free(host);
}

static CUgraphExec new_upload(struct job job, const void *host)
{
    begin_capture(job);
    CHECK(cuMemcpyHtoDAsync(job.data, host, BYTES, job.stream));
    return instantiate(end_capture(job));
}

/* Memory that is registered again is the same memory. Pinned memory that comes back is not. */
void audit_uploads(void)
{
    struct job job = job_create();
    void *registered = new_registered();
    void *pinned = new_pinned(WORDS);
    CUgraphExec execs[] = {new_upload(job, registered), new_upload(job, pinned)};
    CHECK(cuMemHostUnregister(registered));
    CHECK(cuMemHostRegister(registered, GRANULE, 0));
    replay_sound(job, execs[0]);
    CHECK(cuMemFreeHost(pinned));
    EXPECT(new_pinned(WORDS) == pinned);
    replay(job, execs[1], "after");
    CHECK(cuMemHostUnregister(registered));
    free(registered);
}

/* The struct's narrow members are written over copies of a pointer that is live, and later freed.
 */
void audit_padding(void)
{
    const size_t four_gib = (size_t)1 << 32;
    struct job job = job_create();
    CUdeviceptr range = reserve(four_gib + 2 * (size_t)GRANULE, 0);
    CUdeviceptr old = (range + GRANULE + four_gib - 1) / four_gib * four_gib - GRANULE;
    map(old, 2 * (size_t)GRANULE);
    CUdeviceptr input = new_buffer(1);
    CUdeviceptr litter[5] = {[0] = old, [2] = old, [4] = old + GRANULE + BYTES};
    struct padded padded;
    memcpy(&padded, litter, sizeof padded);
    padded.tag = 1;
    padded.data = (uint32_t *)job.data;
    padded.salt = 2;
    padded.input = (uint32_t *)input + 1;
    padded.count = WORDS;
    begin_capture(job);
    LAUNCH(job, job_kernel(job, "absorb_twice"), &job.data, &padded);
    CUgraphExec exec = instantiate(end_capture(job));
    CHECK(cuMemUnmap(old, 2 * (size_t)GRANULE));
    replay_round_free(job, exec, input);
}

/* Writes handles to standard output, and keeps their memory until standard input ends. */
void audit_exporter(void)
{
    open_device(0);
    for (uint32_t i = 0; i < EXPORTS; i++) {
        CUipcMemHandle handle;
        CHECK(cuIpcGetMemHandle(&handle, new_buffer_at(GRANULE, 0, i)));
        EXPECT(write(STDOUT_FILENO, &handle, sizeof handle) == sizeof handle);
    }
    EXPECT(getchar() == EOF);
}

struct exporter {
    pid_t process;
    int socket;
    CUipcMemHandle handles[EXPORTS];
};

/* A handle cannot be opened in the process that made it. */
static struct exporter start_exporter(void)
{
    int ends[2];
    EXPECT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    struct exporter exporter = {.process = fork(), .socket = ends[0]};
    EXPECT(exporter.process >= 0);
    if (exporter.process == 0) {
        dup2(ends[1], STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        unsetenv("LD_PRELOAD");
        execl("/proc/self/exe", "findings_program", "audit/exporter", NULL);
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    EXPECT(recv(ends[0], exporter.handles, sizeof exporter.handles, MSG_WAITALL) ==
           sizeof exporter.handles);
    return exporter;
}

static void stop_exporter(const struct exporter *exporter)
{
    int status;
    close(exporter->socket);
    EXPECT(waitpid(exporter->process, &status, 0) == exporter->process && status == 0);
}

static CUdeviceptr open_handle(CUipcMemHandle handle)
{
    CUdeviceptr memory;
    CHECK(cuIpcOpenMemHandle(&memory, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    return memory;
}

void audit_opened_twice(void)
{
    struct exporter exporter = start_exporter();
    struct job job = job_create();
    CUdeviceptr input = open_handle(exporter.handles[0]);
    CUgraphExec exec = new_reader(job, input);
    EXPECT(open_handle(exporter.handles[0]) == input);
    replay_sound(job, exec);
    CHECK(cuIpcCloseMemHandle(input));
    replay_sound(job, exec);
    CHECK(cuIpcCloseMemHandle(input));
    replay(job, exec, "after");
    stop_exporter(&exporter);
}

/* The same memory comes back to the address, and then other memory does. */
void audit_opened_again(void)
{
    struct exporter exporter = start_exporter();
    struct job job = job_create();
    CUdeviceptr input = open_handle(exporter.handles[0]);
    CUgraphExec exec = new_reader(job, input);
    CHECK(cuIpcCloseMemHandle(input));
    EXPECT(open_handle(exporter.handles[0]) == input);
    replay_sound(job, exec);
    CHECK(cuIpcCloseMemHandle(input));
    EXPECT(open_handle(exporter.handles[1]) == input);
    replay(job, exec, "after");
    CHECK(cuIpcCloseMemHandle(input));
    stop_exporter(&exporter);
}
