// PyTorch's own caching allocator as C functions, for ctypes. It is built for each release.
#include <c10/core/Allocator.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/util/ThreadLocalDebugInfo.h>
#include <thread>

// No header declares it. libtorch_cuda, which these tests do without, calls it as it loads.
namespace c10::cuda::_internal
{
void setHasPrimaryContext(bool (*)(DeviceIndex));
}

namespace pool = c10::cuda::CUDACachingAllocator;

namespace
{

struct Profiler : c10::MemoryReportingInfoBase {
    int64_t bytes = 0;

    void reportMemoryUsage(void *, int64_t change, size_t, size_t, c10::Device device) override
    {
        bytes += device.is_cuda() && device.index() == 0 ? change : 0;
    }

    bool memoryProfilingEnabled() const override
    {
        return true;
    }
};

} // namespace

extern "C" {

void pool_start()
{
    c10::cuda::_internal::setHasPrimaryContext([](c10::DeviceIndex) { return true; });
    pool::init(1);
}

void *pool_allocate(size_t size, cudaStream_t stream)
{
    return pool::raw_alloc_with_stream(size, stream);
}

void *pool_allocate_in_backward(size_t size, cudaStream_t stream)
{
    void *base = nullptr;

    std::thread([&] {
        pthread_setname_np(pthread_self(), "pt_autograd_0");
        base = pool_allocate(size, stream);
    }).join();
    return base;
}

void pool_free(void *base)
{
    pool::raw_delete(base);
}

void pool_empty_cache()
{
    pool::emptyCache();
}

void pool_enter(unsigned long long id)
{
    pool::beginAllocateToPool(0, {id, 0}, [](cudaStream_t) { return true; });
}

void pool_leave(unsigned long long id)
{
    pool::endAllocateToPool(0, {id, 0});
}

// What PyTorch's profiler hears of an allocation.
int64_t pool_profile(size_t size)
{
    auto profiler = std::make_shared<Profiler>();
    c10::DebugInfoGuard guard(c10::DebugInfoKind::PROFILER_STATE, profiler);

    pool_allocate(size, nullptr);
    return profiler->bytes;
}

// Each round frees and allocates one of many blocks, whose sizes and addresses keep changing.
void pool_churn(size_t rounds, size_t live)
{
    std::vector<void *> blocks(live);

    for (size_t round = 0; round < rounds; round++) {
        void *&block = blocks[round % live];

        pool_free(block);
        block = pool_allocate(512 * (1 + round * 7 % 61), nullptr);
    }
    for (void *block : blocks)
        pool_free(block);
}
}
