/* CGSHIM_STATS: a file that is whole and recent however the process ends, and a summary at exit.
 *
 * The program's signals are its own, so nothing is written as it dies. Instead a thread rewrites
 * the file while the counters change, and sleeps while they do not. */
#include "shim/report/stats.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#include "shim/locks.h"
#include "shim/report/dump.h"
#include "shim/report/log.h"
#include "shim/report/output.h"
#include "shim/report/stats_json.h"
#include "shim/report/step_timer.h"
#include "util/spin.h"
#include "util/thread.h"

enum {
    TEXT_SIZE = 320 * 1024, /* for a flush by every driver function, and the kernels kept out */
    BLOCK_SIZE = 4096,
    /* The delay starts short and grows, so that a short life too is mostly on record. */
    FIRST_DELAY_NS = 10 * NS_PER_MS,
    LONGEST_DELAY_NS = NS_PER_S,
};

static struct mutex lock = MUTEX(LOCK_STATS);
static struct output output;

static void read_stats(struct stats *stats, bool is_final)
{
    counters_read(&stats->totals);
    step_timer_read(&stats->timing, stats->totals.choices[SUBMIT_FORWARD]);
    stats->is_final = is_final;
}

static void write_file(const struct stats *stats)
{
    static char text[TEXT_SIZE];
    struct json json = {.text = text, .capacity = sizeof text};

    stats_write_json(&json, NULL, stats);
    /* A reader that saw the file change its length would get parts of two lines. */
    if (!stats->is_final)
        json_pad(&json, roundup(json.length + 1, BLOCK_SIZE) - 1);
    json_end_line(&json);
    if (json.overflowed)
        log_warn("giving up on CGSHIM_STATS: the counters take more than %d bytes", TEXT_SIZE);
    else
        output_replace(&output, &json);
    if (json.overflowed || stats->is_final)
        output_close(&output);
}

/* Returns false if the file takes no more updates. A pipe never does: it gets the final stats. */
static bool update_file(void)
{
    struct stats stats;

    mutex_lock(&lock);

    bool takes_updates = output.is_open && output.is_private;

    if (takes_updates) {
        read_stats(&stats, false);
        write_file(&stats);
    }
    mutex_unlock(&lock);
    return takes_updates;
}

static void *keep_updating(void *unused)
{
    uint64_t delay_ns = FIRST_DELAY_NS;

    for (counters_forget_changes(); update_file(); counters_forget_changes()) {
        counters_await_change();
        spin_sleep(delay_ns);
        delay_ns = MIN(delay_ns + delay_ns / 4, LONGEST_DELAY_NS);
    }
    return unused;
}

static void finish_dump(const struct stats *stats)
{
    dump_use_reserve();

    struct json *event = dump_begin("summary");

    if (event) {
        stats_write_json(event, "stats", stats);
        dump_end(event);
    }
    dump_finish();
}

static uint64_t percent_replayed(struct share share)
{
    return share.launches > 0 ? share.replayed * 100 / share.launches : 0;
}

static void log_summary(const struct totals *totals)
{
    uint64_t nodes = stats_mean_nodes(totals);
    enum reason top = 0;

    for (int reason = 0; reason < REASON_COUNT; reason++) {
        if (totals->direct[reason] > totals->direct[top])
            top = reason;
    }
    log_info("replayed %" PRIu64 " of %" PRIu64 " launches (%" PRIu64 "%%, and %" PRIu64
             "%% in the steady state); graphs built: %" PRIu64 "; nodes per graph launch: %" PRIu64
             ".%02" PRIu64 "; top reason for the rest: %s",
             totals->whole.replayed, totals->whole.launches, percent_replayed(totals->whole),
             percent_replayed(totals->steady), totals->counters[COUNTER_GRAPHS_BUILT], nodes / 100,
             nodes % 100, totals->direct[top] > 0 ? reason_keys[top] : "none");
}

void stats_start(void)
{
    int saved_errno = errno;

    if (knobs.stats || knobs.dump)
        step_timer_start(knobs.mode == MODE_OFF);
    else if (knobs.log < LEVEL_INFO)
        counters_stop();
    if (knobs.stats && output_open(&output, "CGSHIM_STATS", knobs.stats))
        update_file();
    errno = saved_errno;
}

void stats_keep_current(void)
{
    int saved_errno = errno;

    if (output.is_open && output.is_private && !thread_start(keep_updating, NULL, "cgshim-stats"))
        log_warn("cannot start a thread, so CGSHIM_STATS is brought up to date only at exit");
    errno = saved_errno;
}

void stats_finish(void)
{
    int saved_errno = errno;
    struct stats stats;

    mutex_lock(&lock);
    read_stats(&stats, true);
    if (output.is_open)
        write_file(&stats);
    mutex_unlock(&lock);
    finish_dump(&stats);
    log_summary(&stats.totals);
    errno = saved_errno;
}
