/* A launch costs one atomic addition and one store, which adds its kernel to the history.
 *
 * The clocks are read only at marks. One is due when the launches have grown by a 64th, and another
 * at the first launch after a sync, as seldom. So marks get rarer as the program runs, all of them
 * fit one array, and a reader needs no lock: a mark never changes once it is counted. */
#include "shim/report/step_timer.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

#include "shim/report/counters.h"
#include "shim/report/thread_times.h"
#include "util/clock.h"
#include "util/hash.h"
#include "util/inlining.h"
#include "util/spin.h"

enum {
    HISTORY = 1 << 16,
    GROWTH_PER_MARK = 64,
    CLOSEST_MARKS = 8,           /* in launches, unless a sync comes between */
    MOST_MARKS = 4096,           /* enough for 10^14 launches */
    RECENT_MARKS = 32,           /* these tell how fast launches come */
    CPU_READING_GAP_NS = 250000, /* since each reading is a system call */
    WAITING_PER_SAMPLE_NS = NS_PER_MS,
    SHORTEST_PART_NS = 50000, /* of a long poll; reading the CPU time would skew a shorter one */
    TAIL_PART = 16, /* of the launches: saving and testing come at the end, and are not timed */
    POLLS = 8,
    GROWTH_PER_POLL = 12, /* so that the polls span the later half of the launches */
};

/* The period in the history, at some point of a run that is too long for it. */
struct poll {
    uint64_t launches;
    struct period period;
};

READ_MOSTLY static atomic_bool is_on;
static atomic_bool is_exact;
static _Alignas(CACHE_LINE) _Atomic uint64_t launches;
static _Atomic uint64_t next_mark;
static atomic_bool times_launches;
static _Atomic uint16_t history[HISTORY];
/* By a handle's number, that of its identity; 0 until it is known. */
static _Atomic uint16_t identities[(UINT16_MAX + 1) / 2];

static _Atomic uint64_t tallies_ns[TALLY_COUNT];
static _Atomic uint64_t waits;
static _Atomic uint64_t last_sync_launches;
static _Atomic uint64_t last_sync_ns;
static _Atomic uint64_t next_synced_mark;

static atomic_bool is_marking; /* a launch that finds it set leaves the mark to a later one */
static uint64_t cpu_read_ns;
static struct mark marks[MOST_MARKS];
static _Atomic size_t mark_count;

struct wait {
    uint64_t begun_ns; /* 0 if none is under way */
    uint64_t cpu_ns;   /* 0 unless it is in the sample */
};

static _Thread_local struct {
    bool launches;
    bool is_noted; /* while it is not, a launch takes the slow path, which ends any polling */
    bool is_sync;
    struct wait call;
    struct wait polling;
    const void *busy; /* the event or stream that it was last told is not ready */
    uint64_t busy_ns;
    uint64_t busy_answers;
} thread;

/* No order is needed among figures that are only ever read together as estimates. */
#define PEEK(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define POKE(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)
#define ADD(variable, amount) atomic_fetch_add_explicit(&(variable), amount, memory_order_relaxed)

/* It moves only at the kernel's ticks, but is cheap, and right on average. */
static uint64_t coarse_clock_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static struct mark make_mark(uint64_t launches_before, uint64_t time_ns, bool follows_sync)
{
    struct mark mark = {launches_before, time_ns, .follows_sync = follows_sync};

    for (int tally = 0; tally < TALLY_COUNT; tally++)
        mark.tallies_ns[tally] = PEEK(tallies_ns[tally]);
    return mark;
}

static void add_mark(size_t index, uint64_t launch)
{
    const struct mark *recent = &marks[index - MIN(index, RECENT_MARKS)];
    bool follows_sync = PEEK(last_sync_launches) == launch;
    uint64_t now = clock_ns();

    if (now - cpu_read_ns >= CPU_READING_GAP_NS) {
        ADD(tallies_ns[TALLY_CPU], thread_times_since_last_ns());
        cpu_read_ns = now;
    }
    marks[index] = make_mark(launch, now, follows_sync);
    atomic_store_explicit(&mark_count, index + 1, memory_order_release);

    /* Launches that come faster than this cannot be waiting for the GPU, and are spared the clock.
     */
    POKE(times_launches, now - recent->time_ns > (launch - recent->launches) * TIMING_LAUNCH_NS);
    POKE(next_mark, launch + MAX(launch / GROWTH_PER_MARK, CLOSEST_MARKS));
    if (follows_sync)
        POKE(next_synced_mark, launch + launch / GROWTH_PER_MARK);
}

SLOW_PATH static void note_launch(uint64_t launch)
{
    if (!thread.launches)
        thread_times_add_caller();
    thread.launches = thread.is_noted = true;
    thread.polling.begun_ns = 0;
    if (launch < PEEK(next_mark) || atomic_exchange(&is_marking, true))
        return;

    int saved_errno = errno;
    size_t count = PEEK(mark_count);

    if (count == MOST_MARKS)
        POKE(next_mark, UINT64_MAX);
    else if (count == 0 || launch > marks[count - 1].launches)
        add_mark(count, launch);
    errno = saved_errno;
    atomic_store(&is_marking, false);
}

static uint64_t launch_clock_ns(void)
{
    return PEEK(is_exact) ? clock_ns() : coarse_clock_ns();
}

void step_timer_start(bool times_launches_exactly)
{
    POKE(is_exact, times_launches_exactly);
    POKE(is_on, true);
}

bool step_timer_is_on(void)
{
    return PEEK(is_on);
}

static uint16_t number_of(const void *pointer)
{
    return (uint16_t)(hash_mix(0, (uintptr_t)pointer) >> 48 & ~PERIOD_AFTER_SYNC);
}

static _Atomic uint16_t *identity_of(uint16_t number)
{
    _Static_assert(PERIOD_AFTER_SYNC == 1, "the division drops that bit");
    return &identities[number / 2];
}

bool step_timer_wants_identity(const void *kernel)
{
    return PEEK(is_on) && PEEK(*identity_of(number_of(kernel))) == 0;
}

void step_timer_identify(const void *kernel, const void *identity)
{
    POKE(*identity_of(number_of(kernel)), MAX(number_of(identity ? identity : kernel), 2));
}

static uint64_t begin_timing(void)
{
    return PEEK(times_launches) ? launch_clock_ns() : 0;
}

/* With exact timing nothing is held, and each call would count for a whole launch's time. */
uint64_t step_timer_begin_transfer(void)
{
    return PEEK(is_exact) ? 0 : begin_timing();
}

uint64_t step_timer_begin_launch(const void *kernel)
{
    if (!PEEK(is_on))
        return 0;

    uint64_t launch = ADD(launches, 1);
    uint16_t number = number_of(kernel);

    POKE(history[launch % HISTORY],
         PEEK(last_sync_launches) == launch ? number | PERIOD_AFTER_SYNC : number);
    if (launch >= PEEK(next_mark) || !thread.is_noted)
        note_launch(launch);
    return begin_timing();
}

void step_timer_end_launch(uint64_t begun_ns)
{
    uint64_t taken_ns = begun_ns ? launch_clock_ns() - begun_ns : 0;

    /* So that quick launches do not make up for those that wait. */
    if (begun_ns && PEEK(is_exact))
        taken_ns = MAX(taken_ns, TIMING_LAUNCH_NS);
    if (taken_ns > 0)
        ADD(tallies_ns[TALLY_LAUNCHING], taken_ns);
}

void step_timer_note_throttled(uint64_t waited_ns)
{
    ADD(tallies_ns[TALLY_THROTTLED], waited_ns);
}

/* Chosen at random, since a step's waits differ and come in turn. */
static bool joins_sample(void)
{
    uint64_t earlier = ADD(waits, 1);

    return hash_mix(1, earlier) % WAITING_PER_SAMPLE_NS * earlier <=
           PEEK(tallies_ns[TALLY_WAITING]);
}

static struct wait begin_wait(uint64_t now)
{
    return (struct wait){now, thread.launches && joins_sample() ? thread_times_own_ns() : 0};
}

void step_timer_begin_wait(const char *call)
{
    if (!PEEK(is_on))
        return;
    /* Such a copy waits only if its host memory is pageable. */
    thread.is_sync = !strstr(call, "Async");
    thread.polling.begun_ns = 0;
    thread.call = begin_wait(clock_ns());
}

static void note_sync(uint64_t now, uint64_t waited_ns)
{
    uint64_t launched = PEEK(launches);

    /* Of several syncs in a row, any may be the one that waits for the last launch. */
    if (launched == PEEK(last_sync_launches)) {
        ADD(last_sync_ns, waited_ns);
        return;
    }
    POKE(last_sync_ns, now);
    POKE(last_sync_launches, launched);
    if (launched >= PEEK(next_synced_mark))
        POKE(next_mark, launched);
    counters_note_change();
}

/* At most `most_ns` of it counts. Returns the time. */
static uint64_t end_wait(struct wait *wait, uint64_t most_ns, bool is_sync)
{
    uint64_t cpu_ns = wait->cpu_ns ? thread_times_own_ns() - wait->cpu_ns : 0;
    uint64_t now = clock_ns();
    uint64_t waited_ns = MIN(now - wait->begun_ns, most_ns);

    wait->begun_ns = 0;
    ADD(tallies_ns[thread.launches ? TALLY_WAITING : TALLY_OTHERS_WAITING], waited_ns);
    if (wait->cpu_ns && waited_ns < most_ns) {
        ADD(tallies_ns[TALLY_SAMPLED], waited_ns);
        ADD(tallies_ns[TALLY_SAMPLED_CPU], MIN(cpu_ns, waited_ns));
    }
    if (thread.launches && is_sync)
        note_sync(now, waited_ns);
    return now;
}

void step_timer_end_wait(bool has_succeeded)
{
    if (thread.call.begun_ns)
        end_wait(&thread.call, UINT64_MAX, thread.is_sync && has_succeeded);
}

static void begin_polling(uint64_t now)
{
    thread.polling = begin_wait(now);
    thread.busy_answers = 0;
    thread.is_noted = false;
}

static void note_busy(const void *subject)
{
    thread.busy = subject;
    thread.busy_ns = clock_ns();
    if (!thread.polling.begun_ns)
        begin_polling(thread.busy_ns);
    thread.busy_answers++;
}

static void note_done(const void *subject)
{
    uint64_t polled_ns = thread.busy_ns - thread.polling.begun_ns;
    bool may_go_on = subject != thread.busy; /* a loop over several events */

    if (thread.busy_answers > 1 && (!may_go_on || polled_ns >= SHORTEST_PART_NS)) {
        /* The gap since the last "busy" may be a sleep or the program's own work, so it counts for
         * no more than the polling before it. */
        uint64_t now = end_wait(&thread.polling, 2 * polled_ns, true);

        if (may_go_on)
            begin_polling(now);
    } else if (!may_go_on) {
        thread.polling.begun_ns = 0;
    }
}

void step_timer_note_query(const void *subject, enum query_answer answer)
{
    if (!PEEK(is_on))
        return;
    if (answer == QUERY_BUSY)
        note_busy(subject);
    else if (thread.polling.begun_ns)
        note_done(subject);
    if (answer == QUERY_STREAM_DONE && thread.launches)
        note_sync(clock_ns(), 0);
}

static struct period find_period(uint64_t from, uint64_t to)
{
    static uint16_t kernels[HISTORY];
    static struct period_table table;

    for (uint64_t launch = from; launch < to; launch++) {
        uint16_t entry = PEEK(history[launch % HISTORY]);

        kernels[launch - from] = PEEK(*identity_of(entry)) | (entry & PERIOD_AFTER_SYNC);
    }
    return period_find(kernels, (uint32_t)(to - from), &table);
}

static bool is_shorter(struct period a, struct period b)
{
    return (uint64_t)a.launches * b.steps < (uint64_t)b.launches * a.steps;
}

/* The median of the periods found since `from`, since the history may hold only a passing phase. */
static struct period poll_period(uint64_t from, uint64_t launched)
{
    static struct poll polls[POLLS];
    static size_t latest;
    struct period sorted[POLLS] = {0};
    size_t count = 0;

    if (launched >= polls[latest].launches + launched / GROWTH_PER_POLL) {
        latest = (latest + 1) % POLLS;
        polls[latest] = (struct poll){launched, find_period(launched - HISTORY, launched)};
    }
    for (const struct poll *poll = polls; poll < polls + POLLS; poll++) {
        if (poll->launches < from || poll->period.steps == 0)
            continue;

        size_t place = count++;

        for (; place > 0 && is_shorter(poll->period, sorted[place - 1]); place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = poll->period;
    }
    return sorted[count / 2];
}

void step_timer_read(struct timing *timing, uint64_t forwarded)
{
    uint64_t launched = PEEK(launches);
    struct timing_input input = {
        .marks = marks,
        .count = atomic_load_explicit(&mark_count, memory_order_acquire),
        .last_sync = make_mark(PEEK(last_sync_launches), PEEK(last_sync_ns), true),
        .from = launched / 2,
        .to = launched - launched / TAIL_PART,
        .launch_ns = forwarded > launched / 2 ? TIMING_LAUNCH_NS : TIMING_HELD_LAUNCH_NS,
    };

    if (launched - input.from > HISTORY) {
        input.period = poll_period(input.from, launched);
    } else if (launched > 0) {
        input.period = find_period(input.from, launched);
        if (input.period.steps > 0) {
            input.to = MIN(input.to, input.from + input.period.end);
            input.from += input.period.first;
        }
    }
    timing_measure(&input, timing);
}
