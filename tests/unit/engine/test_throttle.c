/* The GPU here finishes nothing until somebody asks for it. */
#include <criterion/criterion.h>

#include "shim/state/driver.h"
#include "shim/submit/throttle.h"

enum {
    DEPTH = 1024,
    BATCH = 100
};

static struct throttle throttle;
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
    least_at_a_query = sent - finished < least_at_a_query ? sent - finished : least_at_a_query;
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
    throttle_wait(&throttle, (struct stream_key){NULL, (CUstream)stream}, waits);
    sent += BATCH;
    throttle_note_sent(&throttle, BATCH);
}

Test(throttle, waits_no_sooner_than_the_driver_would_and_not_much_later)
{
    for (int i = 0; i < 1000; i++) {
        send(1, 0);
        cr_assert_leq(sent - finished, DEPTH + 3 * BATCH);
    }
    cr_assert_geq(least_at_a_query, DEPTH);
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
