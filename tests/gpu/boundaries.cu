/* Asks a GPU which of a stream's guarantees at a kernel boundary also hold between the nodes of a
 * graph, and between graphs. It runs without cgshim, and prints how often each was broken. Run it
 * on every new architecture and driver: a row with faults needs a guard in shim/guard/.
 *
 *     nvcc -std=c++17 --extended-lambda -arch=sm_90 tests/gpu/boundaries.cu -lcuda -o boundaries
 *
 * Build it a second time with -DMODULE_DATA, which adds the probes that give the module constant
 * banks of its own. The driver may do more between the nodes of such a module.
 */
#include <cuda.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <vector>

#define CHECK(call)                                                          \
    do {                                                                     \
        if (int error = (int)(call)) {                                       \
            fprintf(stderr, "line %d gave the error %d\n", __LINE__, error); \
            exit(2);                                                         \
        }                                                                    \
    } while (0)

constexpr int BLOCKS = 128, THREADS = 64, WORDS = BLOCKS * THREADS;
constexpr int PAIRS = 8, ROUNDS = 300, BANK_WORDS = 0x210 / 4;
constexpr uint64_t SPIN_LIMIT_NS = 200000000;

using Launch = std::function<void()>;
using Clock = std::chrono::steady_clock;

enum Form {
    STREAM,
    NODES,
    GRAPHS,
    FORMS
};

static cudaStream_t stream;

/* Every pair of kernels passes the number of its turn from the first to the second. */
struct State {
    uint32_t turn, faults;
    uint64_t last_grid_id;
    uint32_t *heap_block;

    __device__ void expect(bool holds)
    {
        if (!holds)
            atomicAdd(&faults, 1);
    }
};

static State *state;

__device__ uint32_t thread_index()
{
    return blockIdx.x * THREADS + threadIdx.x;
}

__device__ uint64_t now_ns()
{
    uint64_t ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

__device__ void pause_ns(uint64_t ns)
{
    for (uint64_t start = now_ns(); now_ns() - start < ns;) {
    }
}

template <class Body> __global__ void kernel(Body body, State *state)
{
    body(*state);
}

template <class Body> static Launch grid(int blocks, int threads, Body body, bool overlaps = false)
{
    return [=] {
        cudaLaunchAttribute attribute = {cudaLaunchAttributeProgrammaticStreamSerialization};
        attribute.val.programmaticStreamSerializationAllowed = 1;
        cudaLaunchConfig_t config = {blocks, threads, 0, stream, &attribute, overlaps};
        CHECK(cudaLaunchKernelEx(&config, kernel<Body>, body, state));
    };
}

template <class Body> static Launch wide(Body body)
{
    return grid(BLOCKS, THREADS, body);
}

template <class Body> static Launch single(Body body, bool overlaps = false)
{
    return grid(1, 1, body, overlaps);
}

static Launch as_graph(const std::vector<Launch> &launches)
{
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (const Launch &launch : launches)
        launch();
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&exec, graph));
    return [=] { CHECK(cudaGraphLaunch(exec, stream)); };
}

static std::vector<Launch> arrange(std::vector<Launch> launches, int form)
{
    if (form == NODES)
        return {as_graph(launches)};
    for (size_t i = 0; form == GRAPHS && i < launches.size(); i++)
        launches[i] = as_graph({launches[i]});
    return launches;
}

static uint32_t take_faults()
{
    uint32_t count;
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(&count, &state->faults, sizeof count, cudaMemcpyDefault));
    CHECK(cudaMemset(&state->faults, 0, sizeof count));
    CHECK(cudaDeviceSynchronize());
    return count;
}

static Launch next_turn()
{
    return single([] __device__(State & s) { s.turn++; });
}

static void probe(const char *guarantee, const std::vector<Launch> &pair)
{
    std::vector<Launch> launches;
    for (int i = 0; i < PAIRS; i++) {
        launches.push_back(next_turn());
        launches.insert(launches.end(), pair.begin(), pair.end());
    }
    printf("%-58s", guarantee);
    for (int form = 0; form < FORMS; form++) {
        std::vector<Launch> arranged = arrange(launches, form);
        for (int round = 0; round < ROUNDS; round++)
            for (const Launch &launch : arranged)
                launch();
        printf(" %9u", take_faults());
    }
    printf("\n");
}

template <class T> static T *device_memory(size_t count)
{
    T *memory;
    CHECK(cudaMalloc(&memory, count * sizeof(T)));
    CHECK(cudaMemset(memory, 0, count * sizeof(T)));
    CHECK(cudaDeviceSynchronize());
    return memory;
}

static cudaTextureObject_t texture_of(const cudaResourceDesc &resource)
{
    cudaTextureObject_t texture;
    cudaTextureDesc plain = {};
    CHECK(cudaCreateTextureObject(&texture, &resource, &plain, nullptr));
    return texture;
}

static void probe_caches()
{
    uint32_t *data = device_memory<uint32_t>(WORDS), *copy = device_memory<uint32_t>(WORDS);
    Launch write = wide([=] __device__(State & s) { data[WORDS - 1 - thread_index()] = s.turn; });
    Launch read =
        wide([=] __device__(State & s) { s.expect(__ldca(data + thread_index()) == s.turn); });

    probe("L1 cache", {write, read});
    probe("Read-only cache", {write, wide([=] __device__(State & s) {
                                  s.expect(__ldg(data + thread_index()) == s.turn);
                              })});
    probe("Every block has ended", {wide([=] __device__(State & s) {
                                        pause_ns(blockIdx.x == 7 ? 5000 : 0);
                                        atomicExch(data + thread_index(), s.turn);
                                    }),
                                    read});
    probe("Kernel, then copy, then kernel",
          {wide([=] __device__(State & s) { copy[thread_index()] = s.turn; }),
           [=] { CHECK(cudaMemcpyAsync(data, copy, 4 * WORDS, cudaMemcpyDefault, stream)); },
           read});
    probe("Kernel, then memset, then kernel",
          {write, read, [=] { CHECK(cudaMemsetAsync(data, 0, 4 * WORDS, stream)); },
           wide([=] __device__(State & s) { s.expect(__ldg(data + thread_index()) == 0); })});

    cudaChannelFormatDesc format = cudaCreateChannelDesc<uint32_t>();
    cudaResourceDesc linear = {cudaResourceTypeLinear}, array = {cudaResourceTypeArray};
    cudaSurfaceObject_t surface;
    linear.res.linear = {data, format, 4 * WORDS};
    CHECK(cudaMallocArray(&array.res.array.array, &format, THREADS, BLOCKS,
                          cudaArraySurfaceLoadStore));
    CHECK(cudaCreateSurfaceObject(&surface, &array));
    cudaTextureObject_t line = texture_of(linear), plane = texture_of(array);
    Launch paint = wide([=] __device__(State & s) {
        surf2Dwrite(s.turn, surface, 4 * threadIdx.x, BLOCKS - 1 - blockIdx.x);
    });
    probe("Texture cache", {write, wide([=] __device__(State & s) {
                                s.expect(tex1Dfetch<uint32_t>(line, thread_index()) == s.turn);
                            })});
    probe("Surface, then texture",
          {paint, wide([=] __device__(State & s) {
               s.expect(tex2D<uint32_t>(plane, threadIdx.x, blockIdx.x) == s.turn);
           })});
    probe("Surface, then surface",
          {paint, wide([=] __device__(State & s) {
               s.expect(surf2Dread<uint32_t>(surface, 4 * threadIdx.x, blockIdx.x) == s.turn);
           })});
}

#ifdef MODULE_DATA
__constant__ uint32_t constant_word;

static void probe_module_data()
{
    uint32_t *word;
    CHECK(cudaGetSymbolAddress((void **)&word, constant_word));
    probe("Constant cache",
          {single([=] __device__(State & s) { *word = s.turn; }),
           wide([] __device__(State & s) { s.expect(constant_word == s.turn); })});
    probe("Device heap",
          {single([] __device__(State & s) { *(s.heap_block = new uint32_t) = s.turn; }),
           single([] __device__(State & s) {
               s.expect(*s.heap_block == s.turn);
               delete s.heap_block;
           })});
}
#endif

/* One thread fetches the block's row, through a descriptor or else from `data`. */
__device__ uint32_t fetch_row(const CUtensorMap *map, const uint32_t *data, bool acquires)
{
    __shared__ alignas(128) uint32_t row[THREADS];
    __shared__ uint64_t barrier;
    uint32_t to = __cvta_generic_to_shared(row), at = __cvta_generic_to_shared(&barrier), done = 0;

    if (acquires)
        asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(map) : "memory");
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async.shared::cta;"
                 "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(at),
                 "n"(sizeof row)
                 : "memory");
    if (map)
        asm volatile("cp.async.bulk.tensor.1d.shared::cta.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1, {%2}], [%3];" ::"r"(to),
                     "l"(map), "r"(blockIdx.x * THREADS), "r"(at)
                     : "memory");
    else
        asm volatile("cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1], %2, [%3];" ::"r"(to),
                     "l"(data + blockIdx.x * THREADS), "n"(sizeof row), "r"(at)
                     : "memory");
    for (uint64_t start = now_ns(); !done && now_ns() - start < SPIN_LIMIT_NS;)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0;"
                     "selp.u32 %0, 1, 0, p; }"
                     : "=r"(done)
                     : "r"(at)
                     : "memory");
    return row[0];
}

__global__ void fetch_by_value(const __grid_constant__ CUtensorMap map, uint32_t value, State &s)
{
    s.expect(fetch_row(&map, nullptr, false) == value);
}

static CUtensorMap describe(uint32_t *data)
{
    CUtensorMap map;
    cuuint64_t size = WORDS, pitch = 0;
    cuuint32_t box = THREADS, stride = 1;
    CHECK(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 1, data, &size, &pitch, &box,
                                 &stride, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                                 CU_TENSOR_MAP_L2_PROMOTION_NONE,
                                 CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    return map;
}

static void probe_bulk_copies()
{
    uint32_t *data = device_memory<uint32_t>(2 * WORDS);
    CUtensorMap both[] = {describe(data), describe(data + WORDS)};
    CUtensorMap *maps = device_memory<CUtensorMap>(3), *slot = maps + 2;

    probe("Store, then bulk load",
          {wide([=] __device__(State & s) { data[WORDS - 1 - thread_index()] = s.turn; }),
           grid(BLOCKS, 1, [=] __device__(State & s) {
               s.expect(fetch_row(nullptr, data, false) == s.turn);
           })});
    probe(
        "Bulk store that is not waited for, then load",
        {grid(BLOCKS, 1,
              [=] __device__(State & s) {
                  __shared__ alignas(128) uint32_t row[THREADS];
                  for (uint32_t &word : row)
                      word = s.turn;
                  asm volatile("fence.proxy.async.shared::cta;"
                               "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
                               "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::"l"(
                                   data + blockIdx.x * THREADS),
                               "r"((uint32_t)__cvta_generic_to_shared(row)), "n"(sizeof row)
                               : "memory");
              }),
         wide(
             [=] __device__(State & s) { s.expect(data[WORDS - 1 - thread_index()] == s.turn); })});

    CHECK(cudaMemcpy(maps, both, sizeof both, cudaMemcpyDefault));
    CHECK(cudaDeviceSynchronize());
    grid(2 * BLOCKS, THREADS,
         [=] __device__(State & s) { data[thread_index()] = thread_index() / WORDS; })();
    Launch rewrite = single([=] __device__(State & s) { *slot = maps[s.turn % 2]; });
    Launch fetch = grid(BLOCKS, 1, [=] __device__(State & s) {
        s.expect(fetch_row(slot, nullptr, false) == s.turn % 2);
    });
    Launch acquire = grid(BLOCKS, 1, [=] __device__(State & s) {
        s.expect(fetch_row(slot, nullptr, true) == s.turn % 2);
    });
    probe("TMA descriptor in memory", {rewrite, fetch});
    probe("TMA descriptor in memory, acquired", {rewrite, acquire});
    probe("TMA descriptor by value",
          {[=] { fetch_by_value<<<BLOCKS, 1, 0, stream>>>(both[0], 0, *state); },
           [=] { fetch_by_value<<<BLOCKS, 1, 0, stream>>>(both[1], 1, *state); }});
}

static void probe_overlap()
{
    uint32_t *word = device_memory<uint32_t>(1), *copy = device_memory<uint32_t>(1);
    Launch slow = single([=] __device__(State & s) {
        uint32_t value = s.turn;
        cudaTriggerProgrammaticLaunchCompletion();
        pause_ns(20000);
        *word = value;
    });
    Launch read = single([=] __device__(State & s) { s.expect(*word == s.turn); });
    Launch never_waits = single([] __device__(State &) {}, true);

    probe("Early trigger, then a plain launch", {slow, read});
    probe("Early trigger, then an overlapping launch that waits",
          {slow, single(
                     [=] __device__(State & s) {
                         cudaGridDependencySynchronize();
                         s.expect(*word == s.turn);
                     },
                     true)});
    probe("The same that never waits, then a plain launch", {slow, never_waits, read});
    probe("The same that never waits, then one that waits",
          {slow, never_waits,
           single(
               [=] __device__(State & s) {
                   cudaGridDependencySynchronize();
                   s.expect(*word == s.turn);
               },
               true)});
    probe("The same that never waits, then a copy",
          {slow, never_waits,
           [=] { CHECK(cudaMemcpyAsync(copy, word, 4, cudaMemcpyDefault, stream)); },
           single([=] __device__(State & s) { s.expect(*copy == s.turn); })});
}

/* What the driver tells a kernel lies before its parameters, in constant bank 0. */
__global__ void copy_bank(const __grid_constant__ int2 first, uint32_t *to)
{
    to[threadIdx.x] = (&first.x)[(int)threadIdx.x - BANK_WORDS];
}

static void probe_special_registers()
{
    probe("%gridid is new", {
                                single([] __device__(State & s) {
                                    uint64_t id;
                                    asm volatile("mov.u64 %0, %%gridid;" : "=l"(id));
                                    s.expect(id > s.last_grid_id);
                                    s.last_grid_id = id;
                                }),
                            });
    probe("%current_graph_exec is null",
          {single([] __device__(State & s) { s.expect(!cudaGetCurrentGraphExec()); })});

    uint32_t *words = device_memory<uint32_t>(BANK_WORDS), seen[2][BANK_WORDS];
    for (int form : {STREAM, NODES}) {
        arrange({[=] { copy_bank<<<1, BANK_WORDS, 0, stream>>>({}, words); }}, form)[0]();
        CHECK(cudaDeviceSynchronize());
        CHECK(cudaMemcpy(seen[form], words, sizeof seen[form], cudaMemcpyDefault));
    }
    for (int i = 0; i < BANK_WORDS; i++)
        if (seen[STREAM][i] != seen[NODES][i])
            printf("  c[0][%#x] is %#x in a stream and %#x in a graph\n", 4 * i, seen[STREAM][i],
                   seen[NODES][i]);
}

/* The host sees a flag that one kernel raises, and then reads what the kernel before it wrote. */
static void probe_host_reader(const char *guarantee, uint32_t *data, volatile uint32_t *flag)
{
    Launch idle = single([] __device__(State &) {});
    Launch write = wide([=] __device__(State & s) { data[32 * thread_index()] = s.turn; });
    Launch raise = single([=] __device__(State & s) { *flag = s.turn; });

    printf("%-58s", guarantee);
    for (int form = 0; form < FORMS; form++) {
        std::vector<Launch> arranged = arrange({next_turn(), write, raise, idle, idle, idle}, form);
        uint32_t early = 0;
        for (auto end = Clock::now() + std::chrono::milliseconds(400); Clock::now() < end;) {
            uint32_t before = *flag;
            for (const Launch &launch : arranged)
                launch();
            while (*flag == before && Clock::now() < end + std::chrono::seconds(1)) {
            }
            std::atomic_thread_fence(std::memory_order_seq_cst);
            bool is_stale = false;
            for (int i = WORDS - 1; i >= 0; i--)
                is_stale |= ((volatile uint32_t *)data)[32 * i] != *flag;
            early += is_stale;
            CHECK(cudaStreamSynchronize(stream));
        }
        printf(" %9u", early);
    }
    printf("\n");
}

static void probe_host_memory()
{
    uint32_t *pinned, *managed, *flag;
    CHECK(cudaMallocHost(&pinned, 128 * WORDS));
    CHECK(cudaMallocHost(&flag, sizeof *flag));
    CHECK(cudaMallocManaged(&managed, 128 * WORDS));
    CHECK(cudaMemAdvise(managed, 128 * WORDS, cudaMemAdviseSetPreferredLocation,
                        {cudaMemLocationTypeHost}));
    CHECK(cudaMemAdvise(managed, 128 * WORDS, cudaMemAdviseSetAccessedBy,
                        {cudaMemLocationTypeDevice}));
    *flag = 0;
    probe("Pinned memory, read by the next kernel",
          {wide([=] __device__(State & s) { pinned[WORDS - 1 - thread_index()] = s.turn; }),
           wide([=] __device__(State & s) { s.expect(pinned[thread_index()] == s.turn); })});
    probe_host_reader("Pinned memory, read by the host after a flag", pinned, flag);
    probe_host_reader("Managed memory, read by the host after a flag", managed, flag);
}

int main()
{
    setvbuf(stdout, nullptr, _IOLBF, 0);
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    state = device_memory<State>(1);
    printf("%-58s %9s %9s %9s\n", "Faults", "stream", "nodes", "graphs");
    probe_caches();
#ifdef MODULE_DATA
    probe_module_data();
#endif
    probe_bulk_copies();
    probe_overlap();
    probe_host_memory();
    probe_special_registers();
}
