/* Kernels that a graph would change, each beside a harmless twin. A name's prefix says what must be
 * found in it: see test_samples.c. They are compiled and read, never run. */
#include <stdint.h>

#define SAMPLE extern "C" __global__ void
#define INLINE static __device__ __forceinline__

INLINE uint64_t grid_id()
{
    uint64_t id;
    asm volatile("mov.u64 %0, %%gridid;" : "=l"(id));
    return id;
}

static __device__ __noinline__ uint64_t grid_id_out_of_line(uint64_t salt)
{
    return grid_id() * salt;
}

SAMPLE grid_id_stored(uint64_t *out)
{
    *out = grid_id();
}

SAMPLE grid_id_low_half(uint32_t *out)
{
    out[threadIdx.x] += (uint32_t)grid_id();
}

SAMPLE grid_id_high_half(uint32_t *out)
{
    out[threadIdx.x] *= (uint32_t)(grid_id() >> 32);
}

SAMPLE grid_id_compared(uint64_t *out)
{
    if (out[threadIdx.x] == grid_id())
        out[0] = 1;
}

SAMPLE grid_id_multiplied(uint32_t *out)
{
    out[threadIdx.x] = out[threadIdx.x] * out[threadIdx.y] + (uint32_t)grid_id();
}

SAMPLE grid_id_converted(double *out)
{
    *out = (double)grid_id();
}

SAMPLE grid_id_in_callee(uint64_t *out)
{
    *out = grid_id_out_of_line(*out);
}

/* The special registers that lie round %gridid, and its offsets as plain numbers. */
SAMPLE harmless_neighbours(uint32_t *out)
{
    uint32_t shared, multiprocessors;
    asm volatile("mov.u32 %0, %%dynamic_smem_size;" : "=r"(shared));
    asm volatile("mov.u32 %0, %%nsmid;" : "=r"(multiprocessors));
    out[0x30] = shared * gridDim.x * gridDim.y * gridDim.z + 0x140;
    out[0x50] = multiprocessors * blockDim.x * blockDim.y * blockDim.z + 0x30;
}

__constant__ uint64_t table[64];

SAMPLE harmless_other_bank(uint64_t *out)
{
    *out = table[0x30 / 8] + table[0x140 / 8] + table[*out];
}

#ifdef __CUDACC_RDC__

SAMPLE harmless_child(uint32_t *out)
{
    ++*out;
}

static __device__ __noinline__ void launch_child(uint32_t *out)
{
    harmless_child<<<1, 1, 0, cudaStreamTailLaunch>>>(out);
}

SAMPLE device_launch_direct(uint32_t *out)
{
    harmless_child<<<1, 1>>>(out);
}

SAMPLE device_launch_in_callee(uint32_t *out)
{
    launch_child(out);
}

__device__ void (*launcher)(uint32_t *) = launch_child;

SAMPLE device_launch_by_pointer(uint32_t *out)
{
    launcher(out);
}

SAMPLE device_launch_memset(uint32_t *out)
{
    cudaMemsetAsync(out, 0, 1024, 0);
}

#endif

SAMPLE device_launch_graph(cudaGraphExec_t graph)
{
    cudaGraphLaunch(graph, cudaStreamGraphFireAndForget);
}

__managed__ uint32_t managed_word;

SAMPLE managed_written()
{
    managed_word = 1;
}

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900

struct alignas(128) tensor_map {
    uint32_t words[32];
};

struct tensor_maps {
    uint32_t count;
    const tensor_map *elsewhere;
    tensor_map maps[4];
};

INLINE void load(const tensor_map *map, uint32_t row)
{
    asm volatile("cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %2}], [%0];" ::"r"(row * 128),
                 "l"(map), "r"(row)
                 : "memory");
}

INLINE void acquire(const tensor_map *map)
{
    asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(map) : "memory");
}

SAMPLE tensor_map_load(const tensor_map *map)
{
    load(map, blockIdx.x);
}

SAMPLE tensor_map_store(const tensor_map *map)
{
    asm volatile(
        "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%0, {%1}], [%1];" ::"l"(map),
        "r"(blockIdx.x)
        : "memory");
}

SAMPLE tensor_map_reduce(const tensor_map *map)
{
    asm volatile("cp.reduce.async.bulk.tensor.1d.global.shared::cta.add.bulk_group"
                 " [%0, {%1}], [%1];" ::"l"(map),
                 "r"(blockIdx.x)
                 : "memory");
}

__device__ tensor_map variable_map;

SAMPLE tensor_map_in_variable()
{
    load(&variable_map, blockIdx.x);
}

SAMPLE tensor_map_beside_one_by_value(const __grid_constant__ tensor_maps given)
{
    load(&given.maps[1], blockIdx.x);
    load(given.elsewhere, blockIdx.x);
}

SAMPLE tensor_map_or_one_by_value(const __grid_constant__ tensor_maps given)
{
    const tensor_map *map = &given.maps[0];
    for (uint32_t i = 0; i < given.count; i++) {
        load(map, i);
        map = given.elsewhere;
    }
}

SAMPLE tensor_map_other_one_fenced(const tensor_map *fenced, const tensor_map *map)
{
    acquire(fenced);
    load(fenced, blockIdx.x);
    load(map, blockIdx.x);
}

SAMPLE tensor_map_next_one_fenced(const tensor_map *maps)
{
    acquire(maps + 1);
    load(maps, blockIdx.x);
}

SAMPLE tensor_map_only_released(const tensor_map *map)
{
    asm volatile("fence.proxy.tensormap::generic.release.gpu;" ::: "memory");
    load(map, blockIdx.x);
}

SAMPLE tensor_map_only_prefetched(const tensor_map *map)
{
    asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
    load(map, blockIdx.x);
}

SAMPLE harmless_fenced(const tensor_map *map)
{
    if (threadIdx.x == 0)
        acquire(map);
    __syncthreads();
    load(map, blockIdx.x);
}

SAMPLE harmless_fenced_for_each_block(const tensor_map *maps, uint32_t rows)
{
    acquire(maps + blockIdx.x);
    for (uint32_t row = 0; row < rows; row++)
        load(maps + blockIdx.x, row);
}

SAMPLE harmless_by_value(const __grid_constant__ tensor_map map)
{
    load(&map, blockIdx.x);
}

SAMPLE harmless_by_value_in_loop(const __grid_constant__ tensor_maps given)
{
    for (uint32_t i = 0; i < given.count; i++)
        load(&given.maps[i % 4], i);
}

SAMPLE harmless_by_value_chosen(const __grid_constant__ tensor_map a,
                                const __grid_constant__ tensor_map b, const uint32_t *choice)
{
    load(*choice ? &a : &b, blockIdx.x);
}

#endif
