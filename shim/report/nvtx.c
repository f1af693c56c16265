/* NVTX ranges. NVIDIA's header is all of NVTX: it loads a profiler, if any, at its first call. */
#include "shim/report/nvtx.h"

#include <errno.h>
#include <pthread.h>

#include "shim/report/log.h"

static pthread_once_t started = PTHREAD_ONCE_INIT;

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>

static nvtxDomainHandle_t domain;

static void create_domain(void)
{
    domain = nvtxDomainCreateA("cgshim");
}

void nvtx_push(const char *name)
{
    if (!knobs.nvtx)
        return;

    int saved_errno = errno;
    nvtxEventAttributes_t range = {
        .version = NVTX_VERSION,
        .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
        .messageType = NVTX_MESSAGE_TYPE_ASCII,
        .message.ascii = name,
    };

    pthread_once(&started, create_domain);
    nvtxDomainRangePushEx(domain, &range);
    errno = saved_errno;
}

void nvtx_pop(void)
{
    if (!knobs.nvtx)
        return;

    int saved_errno = errno;

    nvtxDomainRangePop(domain);
    errno = saved_errno;
}

#else

static void warn_of_no_nvtx(void)
{
    log_warn("ignoring CGSHIM_NVTX: this library was built without nvtx3/nvToolsExt.h");
}

void nvtx_push(const char *name)
{
    (void)name;
    if (knobs.nvtx)
        pthread_once(&started, warn_of_no_nvtx);
}

void nvtx_pop(void)
{
}

#endif
