/* Keeps a growing aggregate, such as a list, from costing quadratic time. Normally the whole value
 * is copied and sent on for every record. Where only the last update matters, the step instead sets
 * what it has collected aside as a piece, folds later records into the small rest, and sends
 * nothing. It gathers the pieces and sends the whole value whenever they have tripled, and at a
 * flush, so the total cost is linear. The user's `set_aside` and `gather` callbacks do the cutting
 * and the joining.
 *
 *   'a', aggregate id    -> a head, then the aggregate's last update, packed
 *   'p', number, index   -> a piece
 *
 *   P1. The first piece is the whole value as the step last had it. So it is also the old value
 *       of the next update that the step sends.
 *   P2. Only a driver has pieces, and a flush leaves none, so they never reach a changelog. */
#ifndef WEIR_OPERATORS_PIECES_H
#define WEIR_OPERATORS_PIECES_H
#include "operators/aggregate_id.h"
#include "operators/fold.h"

enum { WEIR_PIECE_BYTES = 1024 };

typedef struct weir_pieces {
    weir_step *step;
    const weir_folds *folds;
    weir_kv *kv;   /* NULL if the step keeps every aggregate whole */
    int64_t count; /* of aggregates that are in pieces */
    int64_t last_number;
    weir_buf at, entry, joined, whole, rest;
} weir_pieces;

/* `part` is a scratch, ordered part of the step's state, if the folds can make pieces. */
void weir_pieces_open(weir_pieces *pieces, weir_step *step, const weir_folds *folds, size_t part,
                      bool is_final);
void weir_pieces_close(weir_pieces *pieces);

/* False if an update with this value can simply be stored and sent. */
static inline bool weir_pieces_concern(const weir_pieces *pieces, weir_bytes value) {
    return pieces->kv && (pieces->count || value.size > WEIR_PIECE_BYTES);
}

/* What the step does with an update. The bytes last until its next call here. */
typedef struct weir_pieces_outcome {
    weir_bytes stored;
    bool sends;
} weir_pieces_outcome;

/* Decides what to store and whether to send, for an update or a delete of aggregate `id`. If the
 * update is to be sent, this makes its value and its old value whole. */
weir_status weir_pieces_update(weir_pieces *pieces, const weir_aggregate_id *id,
                               weir_record *update, weir_pieces_outcome *outcome);

/* Makes `*value`, which is stored for `id`, whole. It changes no state. */
weir_status weir_pieces_read(weir_pieces *pieces, const weir_aggregate_id *id, weir_bytes *value);
weir_status weir_pieces_has(weir_pieces *pieces, const weir_aggregate_id *id, bool *has);
/* Call this instead of weir_pieces_update for the delete of a session that a longer one replaces.
 * The longer one takes its pieces over. */
weir_status weir_pieces_move(weir_pieces *pieces, const weir_aggregate_id *from,
                             const weir_aggregate_id *to, weir_record *delete,
                             weir_pieces_outcome *outcome);

/* Makes one aggregate whole again; a flush calls this until `count` is 0. The step must then store
 * the value of `update` for `id`, and send the update if `*sends` is set. */
weir_status weir_pieces_release(weir_pieces *pieces, weir_aggregate_id *id, weir_record *update,
                                bool *sends);
#endif
