#include "shim/diagnose/obstacles.h"

#include "shim/diagnose/coverage.h"
#include "shim/report/dump.h"
#include "shim/state/backtrace.h"
#include "tracker/memory/blocks.h"

static const char *const KIND_NAMES[] = {
    [STEP_SYNC] = "sync", [STEP_UPLOAD] = "upload", [STEP_INPUT] = "input"};

static const struct step_obstacle *call_at(const struct obstacles *obstacles, uint64_t index)
{
    return &obstacles->calls[index % OBSTACLES_CALLS_KEPT];
}

static bool is_same_line(const struct backtrace *a, const struct backtrace *b)
{
    return a == b || (backtrace_line(a) && backtrace_line(a) == backtrace_line(b));
}

/* One line's download and the sync that follows it are one wait, and so is a polling loop. */
void obstacles_add_call(struct obstacles *obstacles, struct step_obstacle call)
{
    const struct step_obstacle *last = call_at(obstacles, obstacles->call_count - 1);

    if (obstacles->call_count > 0 && call.kind == STEP_SYNC && last->kind == STEP_SYNC &&
        last->launches_before == call.launches_before && is_same_line(last->stack, call.stack))
        return;
    obstacles->calls[obstacles->call_count++ % OBSTACLES_CALLS_KEPT] = call;
}

static void list(struct obstacles *obstacles, struct step_obstacle new)
{
    struct step_obstacle *end = obstacles->listed + obstacles->listed_count;
    struct step_obstacle *same = obstacles->listed;

    while (same < end && (same->kind != new.kind || same->stack != new.stack ||
                          same->call != new.call || same->is_inside != new.is_inside))
        same++;
    if (same < end) {
        same->count++;
        same->bytes += new.bytes;
    } else if (obstacles->listed_count < OBSTACLES_MAX_LISTED) {
        new.count = 1;
        obstacles->listed[obstacles->listed_count++] = new;
    } else {
        obstacles->omitted++;
    }
}

/* A sync belongs to the launches before it, and an upload to those after it. */
static bool is_in_step(const struct step_obstacle *call, struct launch_range step)
{
    uint64_t launch = call->launches_before - (call->kind == STEP_SYNC);

    return launch >= step.start && launch < step.end;
}

static uint64_t first_call(const struct obstacles *obstacles, struct launch_range step)
{
    uint64_t index = obstacles->call_count;

    while (index > 0 && obstacles->call_count - index < OBSTACLES_CALLS_KEPT &&
           call_at(obstacles, index - 1)->launches_before >= step.start)
        index--;
    return index;
}

static void list_input(struct obstacles *obstacles, const struct allocation *input)
{
    for (uint32_t i = 0; i < obstacles->input_count; i++) {
        if (obstacles->inputs[i] == input->generation)
            return;
    }
    if (obstacles->input_count == OBSTACLES_MAX_INPUTS)
        return;
    obstacles->inputs[obstacles->input_count++] = input->generation;
    list(obstacles, (struct step_obstacle){.kind = STEP_INPUT,
                                           .stack = input->allocated.backtrace,
                                           .bytes = input->size});
}

/* What the step allocates and fills by itself is a temporary, which a capture keeps in its pool. */
static bool comes_from_outside(const struct obstacles *obstacles, uint64_t first,
                               const struct allocation *allocation, struct launch_range step)
{
    for (uint64_t i = first;
         i < obstacles->call_count && call_at(obstacles, i)->launches_before < step.end; i++) {
        const struct step_obstacle *call = call_at(obstacles, i);

        if (call->kind == STEP_UPLOAD && call->target == allocation->generation)
            return true;
    }
    return allocation->allocated.launch < step.start;
}

static bool moves(const struct site *site, const struct past_pointer *pointer)
{
    const struct site_pointer *known = site_pointer_at(site, pointer->place);

    return known && known->origin == 0 && !known->is_non_pointer && !known->is_alias;
}

static void list_inputs(struct obstacles *obstacles, const struct tracker *tracker,
                        const struct allocations *allocations, struct launch_range step)
{
    uint64_t first = first_call(obstacles, step);
    uint32_t length;
    const struct path *path = paths_closest(&tracker->paths, &tracker->history, step, &length);

    for (uint32_t site = 0; site < length; site++) {
        const struct past_launch *launch = history_at(&tracker->history, step.start + site);

        for (uint32_t i = 0; i < launch->pointer_count; i++) {
            const struct past_pointer *pointer = history_pointer(&tracker->history, launch, i);
            const struct allocation *found =
                blocks_recall(allocations, pointer->address, pointer->generation);

            if (!found)
                continue;
            obstacles->unreported_pointers +=
                found->kind != ALLOCATION_BLOCK &&
                coverage_is_in_doubt(pointer->address, found->base, found->kind);
            if (moves(&path->sites[site], pointer) &&
                comes_from_outside(obstacles, first, found, step))
                list_input(obstacles, found);
        }
    }
}

static void list_calls(struct obstacles *obstacles, struct launch_range step)
{
    for (uint64_t i = first_call(obstacles, step); i < obstacles->call_count; i++) {
        struct step_obstacle call = *call_at(obstacles, i);

        call.is_inside = call.launches_before > step.start && call.launches_before < step.end;
        if (is_in_step(&call, step))
            list(obstacles, call);
    }
}

static void write_obstacle(struct json *json, const struct step_obstacle *obstacle)
{
    json_open_object(json, NULL);
    json_string(json, "kind", KIND_NAMES[obstacle->kind]);
    json_number(json, "count", obstacle->count);
    if (obstacle->kind == STEP_SYNC)
        json_string(json, "call", obstacle->call);
    else
        json_number(json, "bytes", obstacle->bytes);
    if (obstacle->kind != STEP_INPUT)
        json_bool(json, "inside", obstacle->is_inside);
    backtrace_write(json, obstacle->stack);
    json_close_object(json);
}

void obstacles_write_step(struct obstacles *obstacles, const struct tracker *tracker,
                          const struct allocations *allocations, const struct step *step)
{
    if (step->launches.start < tracker->history.oldest)
        return;
    obstacles->listed_count = obstacles->omitted = obstacles->input_count = 0;
    obstacles->unreported_pointers = 0;
    list_calls(obstacles, step->launches);
    list_inputs(obstacles, tracker, allocations, step->launches);

    struct json *event = dump_begin("step_obstacles");

    if (!event)
        return;
    json_number(event, "step", step->number);
    json_number(event, "unreported", obstacles->unreported_pointers);
    json_number(event, "omitted", obstacles->omitted);
    json_open_array(event, "obstacles");
    for (uint32_t i = 0; i < obstacles->listed_count; i++)
        write_obstacle(event, &obstacles->listed[i]);
    json_close_array(event);
    dump_end(event);
}
