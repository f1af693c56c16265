/* How the latest launches were sent and what cut them, kept until their step is known. */
#include "shim/diagnose/timeline.h"

#include <sys/param.h>

#include "shim/diagnose/events.h"
#include "shim/report/dump.h"
#include "util/clock.h"

enum {
    MAX_PIECES_WRITTEN = 512
};

static const char *const KIND_NAMES[] = {
    [PIECE_GRAPH] = "graph", [PIECE_DIRECT] = "direct", [PIECE_CUT] = "cut"};

static const struct piece *piece_at(const struct piece_ring *ring, uint64_t index)
{
    return &ring->pieces[index % PIECES_KEPT];
}

static struct piece *newest(struct piece_ring *ring)
{
    return ring->count > 0 ? &ring->pieces[(ring->count - 1) % PIECES_KEPT] : NULL;
}

static void append(struct piece_ring *ring, struct piece piece)
{
    piece.time_ns = clock_ns();
    ring->pieces[ring->count++ % PIECES_KEPT] = piece;
}

static struct span take_launches(struct timeline *pieces, uint32_t launches)
{
    pieces->launches_sent += launches;
    return (struct span){pieces->launches_sent - launches, pieces->launches_sent};
}

void timeline_add_graph(struct timeline *pieces, uint32_t launches, uint64_t graph,
                        uint32_t patched)
{
    append(&pieces->sends, (struct piece){.launches = take_launches(pieces, launches),
                                          .kind = PIECE_GRAPH,
                                          .graph = graph,
                                          .patched = patched});
}

void timeline_add_direct(struct timeline *pieces, uint32_t launches, enum reason reason)
{
    struct span span = take_launches(pieces, launches);
    struct piece *last = newest(&pieces->sends);

    if (last && last->kind == PIECE_DIRECT && last->reason == reason)
        last->launches.end = span.end;
    else
        append(&pieces->sends,
               (struct piece){.launches = span, .kind = PIECE_DIRECT, .reason = reason});
}

/* Of several calls in a row, only the first cuts anything. A wait after it is worth showing too. */
void timeline_add_cut(struct timeline *pieces, uint64_t launches_before, const char *call,
                      bool waits)
{
    const struct piece *last = newest(&pieces->cuts);

    if (last && last->launches.end == launches_before && (last->waits || !waits))
        return;
    append(&pieces->cuts, (struct piece){.launches = {launches_before, launches_before},
                                         .kind = PIECE_CUT,
                                         .call = call,
                                         .waits = waits});
}

/* Finds the first piece that ends after `launch`. Returns false if it may have been overwritten. */
static bool seek(const struct piece_ring *ring, uint64_t launch, uint64_t *index)
{
    for (*index = ring->count; *index > 0; --*index) {
        if (ring->count - *index == PIECES_KEPT)
            return false;
        if (piece_at(ring, *index - 1)->launches.end <= launch)
            break;
    }
    return true;
}

struct writer {
    struct json *json;
    uint64_t pieces;
    uint64_t time_ns; /* never runs back, though a cut is noted before the sends that it causes */
};

static void write_piece(struct writer *writer, const struct piece *piece, uint64_t launches)
{
    struct json *json = writer->json;

    if (writer->pieces++ >= MAX_PIECES_WRITTEN)
        return;
    json_open_object(json, NULL);
    json_string(json, "kind", KIND_NAMES[piece->kind]);
    if (piece->kind == PIECE_CUT) {
        json_string(json, "call", piece->call);
        json_bool(json, "waits", piece->waits);
    } else if (piece->kind == PIECE_GRAPH) {
        json_number(json, "launches", launches);
        json_number(json, "graph", piece->graph);
        json_number(json, "patched", piece->patched);
    } else {
        json_number(json, "launches", launches);
        json_string(json, "reason", reason_key(piece->reason));
    }
    writer->time_ns = MAX(piece->time_ns, writer->time_ns);
    events_time(json, writer->time_ns);
    json_close_object(json);
}

/* Merges the two rings. A send is split where a cut or the edge of the step falls inside it. */
static void write_pieces(struct writer *writer, const struct timeline *pieces, struct span left,
                         uint64_t send, uint64_t cut)
{
    for (;;) {
        const struct piece *next_cut = piece_at(&pieces->cuts, cut);
        uint64_t cut_at = cut < pieces->cuts.count ? next_cut->launches.end : UINT64_MAX;

        if (cut_at <= left.start) {
            write_piece(writer, next_cut, 0);
            cut++;
            continue;
        }
        if (left.start == left.end)
            return;
        const struct piece *next_send = piece_at(&pieces->sends, send);
        uint64_t end = MIN(MIN(cut_at, left.end), next_send->launches.end);

        if (end > left.start)
            write_piece(writer, next_send, end - left.start);
        left.start = end;
        send += end == next_send->launches.end;
    }
}

bool timeline_write_step(const struct timeline *pieces, const struct step *step)
{
    uint64_t send;
    uint64_t cut;

    if (pieces->launches_sent < step->launches.end ||
        !seek(&pieces->sends, step->launches.start, &send) ||
        !seek(&pieces->cuts, step->launches.start, &cut))
        return false;
    struct writer writer = {.json = dump_begin("step_pieces")};

    if (!writer.json)
        return false;
    writer.time_ns = cut > 0 ? piece_at(&pieces->cuts, cut - 1)->time_ns : 0;
    json_number(writer.json, "step", step->number);
    json_number(writer.json, "launches", step->launches.end - step->launches.start);
    json_open_array(writer.json, "pieces");
    write_pieces(&writer, pieces, step->launches, send, cut);
    json_close_array(writer.json);
    json_number(writer.json, "omitted", writer.pieces - MIN(writer.pieces, MAX_PIECES_WRITTEN));
    dump_end(writer.json);
    return true;
}
