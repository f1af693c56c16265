/* The GPU here finishes nothing until somebody asks for it. */
#include <criterion/criterion.h>
#include <sys/param.h>

#include "shim/state/driver.h"
#include "shim/submit/throttle.h"

enum {
    DEPTH = 1024,
    LONGEST_BATCH = 128
};

static struct throttle throttle;
static uint32_t batch = 100;
static uint64_t sent, finished, records;
static uint64_t event_places[THROTTLE_MARKS];
static uint64_t least_at_a_query = UINT64_MAX;

static CUresult create(CUevent *event, unsigned flags)
{
    static size_t created;

    (void)flags;
    *event = (CUevent)&event_places[created++];
    return CUDA_SUCCESS;
}

static CUresult record(CUevent event, CUstream stream)
{
    (void)stream;
    *(uint64_t *)event = sent;
    records++;
    return CUDA_SUCCESS;
}

static CUresult query(CUevent event)
{
    finished = *(uint64_t *)event;
    least_at_a_query = MIN(least_at_a_query, sent + batch - finished);
    return CUDA_SUCCESS;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the driver's prototype
static CUresult exchange_mode(CUstreamCaptureMode *mode)
{
    (void)mode;
    return CUDA_SUCCESS;
}

static void start(void)
{
    driver = (struct driver){.cuEventCreate = create,
                             .cuEventRecord = record,
                             .cuEventQuery = query,
                             .cuThreadExchangeStreamCaptureMode = exchange_mode};
}

TestSuite(throttle, .init = start);

static void send(uintptr_t stream, uint64_t waits)
{
    throttle_wait(&throttle, (struct stream_key){NULL, (CUstream)stream}, waits, batch);
    sent += batch;
    throttle_note_sent(&throttle, batch);
}

/* The program may have made two more batches by the time that it is stopped. */
Test(throttle, waits_no_sooner_than_the_driver_would_and_at_most_half_as_late_again)
{
    for (batch = 1; batch <= LONGEST_BATCH; batch++) {
        for (finished = sent; sent < (uint64_t)batch * 8 * DEPTH;) {
            send(1, batch);
            cr_assert_leq(sent - finished, DEPTH * 3 / 2 - 2 * LONGEST_BATCH, "batches of %u",
                          batch);
        }
    }
    cr_assert(least_at_a_query > DEPTH && least_at_a_query < UINT64_MAX);
}

Test(throttle, costs_nothing_in_a_loop_that_waits_by_itself)
{
    for (uint64_t step = 0; step < 100; step++) {
        records = 0;
        for (int i = 0; i < 9; i++)
            send(1, step);
        cr_assert(step == 0 || records == 0);
    }
}

Test(throttle, never_waits_for_another_stream)
{
    for (int i = 0; i < 11; i++)
        send(1, 0);
    for (int i = 0; i < 10; i++)
        send(2, 0);
    cr_assert_eq(finished, 0);
}
