/* Processes and threads that fork, exec or end while work is held. */
#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/programs/scenarios.h"

static struct job hold_work(struct job job)
{
    job_repeat(job);
    job_chain(job, 1);
    return job;
}

static void reap(pid_t child)
{
    int status = -1;
    EXPECT(child > 0 && waitpid(child, &status, 0) == child);
    printf("child: %d\n", status);
}

/* The child must neither run its parent's work nor be told that a launch of its own succeeded. */
void process_fork(void)
{
    struct job job = hold_work(job_create());
    pid_t child = fork();
    if (child == 0) {
        show("launch in child", job_try(job, job.stir, STIR_ARGS(job, 1)));
        show("sync in child", cuStreamSynchronize(job.stream));
        exit(EXIT_SUCCESS);
    }
    reap(child);
    job_print(hold_work(job));
}

static bool is_done;

/* For a while after another thread's dlopen, any call may look at what is loaded. */
static void *query_until_done(void *argument)
{
    const struct job *job = argument;
    CHECK(cuCtxSetCurrent(job->context));
    while (!__atomic_load_n(&is_done, __ATOMIC_RELAXED)) {
        CUstreamCaptureStatus status;
        CHECK(cuStreamIsCapturing(job->stream, &status));
    }
    return NULL;
}

/* A child inherits the loader's locks as they are, but not the threads that hold them. */
void process_children_load_libraries(void)
{
    struct job job = hold_work(job_create());
    pthread_t thread = start_thread(query_until_done, &job);
    for (int i = 0; i < 60; i++) {
        int status = -1;
        EXPECT(dlopen("libm.so.6", RTLD_NOW));
        usleep(200);
        pid_t child = fork();
        if (child == 0) {
            alarm(5);
            _exit(!dlopen("libresolv.so.2", RTLD_NOW));
        }
        EXPECT(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    }
    __atomic_store_n(&is_done, true, __ATOMIC_RELAXED);
    pthread_join(thread, NULL);
    job_print(job);
}

void process_exec(void)
{
    hold_work(job_create());
    EXPECT(execl("/proc/self/exe", "scenario", "arguments/steady", NULL) == 0);
}

void process_exit_with_work_held(void)
{
    job_print(hold_work(job_create()));
    hold_work(job_create());
    exit(7);
}

/* No exit handler runs in these two. What was launched well before must not need one. */
void process_quick_exit_after_deadline(void)
{
    struct job job = job_create();
    CUfunction set_flag = job_kernel(job, "set_flag");
    uint32_t *flag = new_pinned(1);
    LAUNCH(job, set_flag, &flag, U32(1));
    job_print(hold_work(job));
    LAUNCH(job, set_flag, &flag, U32(2));
    spin_until(flag, 2);
    job_chain(job, 2);
    _exit(5);
}

void process_killed_with_work_held(void)
{
    struct job job = hold_work(job_create());
    job_print(job);
    job_chain(job, 2);
    raise(SIGTERM);
}

static struct job late_job;

static void finish_late_job(void)
{
    job_chain(late_job, 2);
    job_print(late_job);
}

void process_work_in_exit_handler(void)
{
    late_job = job_create();
    atexit(finish_late_job);
    hold_work(late_job);
}

static uint32_t lasting_words[WORDS];

static void print_lasting_words(void)
{
    printf("at exit: %08x\n", hash_words(0, lasting_words, WORDS));
}

/* This handler runs after the driver's, in which the simulator finishes what it has been given. */
void process_last_work_runs(void)
{
    atexit(print_lasting_words);
    struct job job = job_create();
    CHECK(cuMemHostRegister(lasting_words, BYTES, CU_MEMHOSTREGISTER_DEVICEMAP));
    CHECK(cuMemHostGetDevicePointer(&job.data, lasting_words, 0));
    hold_work(job);
}

/* Another process waits for our last kernel, while we wait for that process. */
void process_peer_waits(void)
{
    uint32_t *flag = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t peer = fork();
    if (peer == 0) {
        spin_until(flag, 2);
        exit(EXIT_SUCCESS);
    }
    struct job job = job_create();
    CUfunction set_flag = job_kernel(job, "set_flag");
    CUdeviceptr on_device;
    CHECK(cuMemHostRegister(flag, BYTES, CU_MEMHOSTREGISTER_DEVICEMAP));
    CHECK(cuMemHostGetDevicePointer(&on_device, flag, 0));
    LAUNCH(job, set_flag, &on_device, U32(1));
    hold_work(job);
    LAUNCH(job, set_flag, &on_device, U32(2));
    reap(peer);
}

/* The program blocks a signal in its only thread, so no other thread may take it. */
void process_signal_goes_to_program(void)
{
    sigset_t signals;
    int received;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    /* The driver's threads inherit this, but one that is started by a launch would not. */
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    struct job job = job_create();
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    hold_work(job);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    kill(getpid(), SIGUSR1);
    usleep(5000);
    EXPECT(sigwait(&signals, &received) == 0);
    job_print(job);
}

static void *chain_and_end(void *argument)
{
    const struct job *job = argument;
    CHECK(cuCtxSetCurrent(job->context));
    job_chain(*job, 1);
    return NULL;
}

void process_thread_ends_with_work_held(void)
{
    struct job job = job_on(job_create(), NULL);
    FOR_STEPS (job, step) {
        job_chain(job, step);
        pthread_join(start_thread(chain_and_end, &job), NULL);
    }
    job_print(job);
}
