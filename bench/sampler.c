/* A sampling profiler to preload where there is no perf. profiles.py reads what it writes.
 *
 * Between sampler_start() and sampler_stop() each thread has a wall-clock timer, since CPU timers
 * fire only on the scheduler's tick. $SAMPLER_FOLDER/PID.samples then gets these lines:
 *
 *     object BIAS START END PATH
 *     thread TID CPU_NS NAME
 *     sample TID IN_SYSTEM_CALL ADDRESS...     innermost first
 *
 * The unwinder faults where a library's unwinding tables are wrong. Such a sample is left out.
 */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <limits.h>
#include <link.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    MEAN_PERIOD_NS = 500000,
    MAX_THREADS = 64,
    MAX_SAMPLES = 1 << 18,
    MAX_FRAMES = 48,
    HANDLER_FRAMES = 2, /* the handler, and the kernel's return trampoline */
    PAGE_BYTES = 4096,
};

struct thread {
    pid_t id;
    timer_t timer;
    long long cpu_ns_at_start;
};

struct sample {
    pid_t thread;
    bool in_system_call;
    int depth;
    void *frames[MAX_FRAMES];
};

static struct thread threads[MAX_THREADS];
static int thread_count;
static struct sample samples[MAX_SAMPLES];
static atomic_int sample_count;
static _Thread_local __attribute__((tls_model("initial-exec"))) sigjmp_buf *unwinding;
static struct sigaction on_other_faults;

void sampler_start(void);
void sampler_stop(void);

/* An interrupted call resumes just after its instruction, or on it if it is to be restarted. */
static bool at_system_call(const ucontext_t *context)
{
    const unsigned char *next;
#ifdef __aarch64__
    static const unsigned char instruction[] = {0x01, 0x00, 0x00, 0xd4};
    memcpy((void *)&next, &context->uc_mcontext.pc, sizeof next);
#else
    static const unsigned char instruction[] = {0x0f, 0x05};
    memcpy((void *)&next, &context->uc_mcontext.gregs[REG_RIP], sizeof next);
#endif
    size_t offset = (size_t)next % PAGE_BYTES;
    if (offset < sizeof instruction || offset > PAGE_BYTES - sizeof instruction)
        return false;
    return memcmp(next, instruction, sizeof instruction) == 0 ||
           memcmp(next - sizeof instruction, instruction, sizeof instruction) == 0;
}

/* The delay varies, or the samples could keep time with a short loop. */
static void set_timer(const struct thread *thread, unsigned seed)
{
    unsigned dice = (seed * 2654435761U) >> 8;
    struct itimerspec delay = {.it_value.tv_nsec = MEAN_PERIOD_NS / 2 + dice % MEAN_PERIOD_NS};
    timer_settime(thread->timer, 0, &delay, NULL);
}

static void take_fault(int signal)
{
    if (unwinding)
        siglongjmp(*unwinding, 1);
    /* The program's own fault comes again when this returns. */
    sigaction(signal, &on_other_faults, NULL);
}

static void take_sample(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    const struct thread *thread = info->si_value.sival_ptr;
    int index = atomic_fetch_add(&sample_count, 1);
    if (index >= MAX_SAMPLES)
        return;
    int saved_errno = errno;
    struct sample *sample = &samples[index];
    sample->thread = thread->id;
    sample->in_system_call = at_system_call(context);
    sigjmp_buf escape;
    unwinding = &escape;
    if (sigsetjmp(escape, 0) == 0)
        sample->depth = backtrace(sample->frames, MAX_FRAMES);
    unwinding = NULL;
    set_timer(thread, (unsigned)index);
    errno = saved_errno;
}

static long long cpu_ns(pid_t thread)
{
    /* Linux's encoding of a thread's clock, which pthread_getcpuclockid() also uses. */
    clockid_t clock = (clockid_t)(~(unsigned)thread << 3 | 6);
    struct timespec used = {0};
    clock_gettime(clock, &used);
    return used.tv_sec * 1000000000LL + used.tv_nsec;
}

static void watch_thread(pid_t id)
{
    struct thread *thread = &threads[thread_count];
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF, .sigev_value.sival_ptr = thread};
    event._sigev_un._tid = id;
    if (timer_create(CLOCK_MONOTONIC, &event, &thread->timer) != 0)
        return;
    thread->id = id;
    thread->cpu_ns_at_start = cpu_ns(id);
    thread_count++;
    set_timer(thread, (unsigned)id);
}

void sampler_start(void)
{
    /* The first backtrace loads the unwinder, which a signal handler must not do. */
    backtrace(samples[0].frames, 1);
    struct sigaction action = {.sa_sigaction = take_sample, .sa_flags = SA_SIGINFO | SA_RESTART};
    struct sigaction guard = {.sa_handler = take_fault, .sa_flags = SA_NODEFER};
    sigaction(SIGPROF, &action, NULL);
    sigaction(SIGSEGV, &guard, &on_other_faults);
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        return;
    for (struct dirent *task; thread_count < MAX_THREADS && (task = readdir(tasks));)
        if (task->d_name[0] != '.')
            watch_thread((pid_t)strtol(task->d_name, NULL, 10));
    closedir(tasks);
}

static int write_object(struct dl_phdr_info *object, size_t size, void *file)
{
    (void)size;
    char path[PATH_MAX];
    if (!realpath(object->dlpi_name[0] ? object->dlpi_name : "/proc/self/exe", path))
        snprintf(path, sizeof path, "%s", object->dlpi_name);
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        ElfW(Addr) start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
            fprintf(file, "object %lx %lx %lx %s\n", object->dlpi_addr, start,
                    start + segment->p_memsz, path);
    }
    return 0;
}

static void write_thread(FILE *file, const struct thread *thread)
{
    char path[64];
    char name[32] = "ended\n";
    snprintf(path, sizeof path, "/proc/self/task/%d/comm", thread->id);
    FILE *comm = fopen(path, "r");
    if (comm) {
        if (!fgets(name, sizeof name, comm))
            strcpy(name, "unnamed\n");
        fclose(comm);
    }
    fprintf(file, "thread %d %lld %s", thread->id, cpu_ns(thread->id) - thread->cpu_ns_at_start,
            name);
}

static void write_sample(FILE *file, const struct sample *sample)
{
    if (sample->depth <= HANDLER_FRAMES) {
        Dl_info place = {.dli_fname = "no object"};
        dladdr(sample->frames[HANDLER_FRAMES], &place);
        fprintf(stderr, "sampler: could not unwind from %s+%#tx\n", place.dli_fname,
                (char *)sample->frames[HANDLER_FRAMES] - (char *)place.dli_fbase);
        return;
    }
    fprintf(file, "sample %d %d", sample->thread, sample->in_system_call);
    for (int frame = HANDLER_FRAMES; frame < sample->depth; frame++)
        fprintf(file, " %zx", (size_t)sample->frames[frame]);
    fputc('\n', file);
}

void sampler_stop(void)
{
    for (int i = 0; i < thread_count; i++)
        timer_delete(threads[i].timer);
    const char *folder = getenv("SAMPLER_FOLDER");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%d.samples", folder ? folder : ".", getpid());
    FILE *file = fopen(path, "w");
    if (!file) {
        perror("sampler");
        return;
    }
    for (int i = 0; i < thread_count; i++)
        write_thread(file, &threads[i]);
    dl_iterate_phdr(write_object, file);
    for (int i = 0; i < sample_count && i < MAX_SAMPLES; i++)
        write_sample(file, &samples[i]);
    fclose(file);
}
