/* Large aggregates in pieces. A list that is copied and sent on for each of its n records costs n².
 * Where only its last value matters, the step instead sets what it has collected aside as a piece,
 * folds later records into the small rest, and sends nothing. It gathers the pieces and sends the
 * whole whenever they have tripled, and at a flush, so that the total cost is linear.
 *
 *   'a', aggregate id    -> a head, then the aggregate's last update, packed
 *   'p', number, index   -> a piece
 *
 *   P1. The first piece is the whole value as the step last had it, and so is the old value of the
 *       next update that it sends.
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

/* Takes an update of aggregate `id`, which may be a delete. If the aggregate is in pieces, this
 * makes the value and the old value of an update that is to be sent whole. */
weir_status weir_pieces_update(weir_pieces *pieces, const weir_aggregate_id *id,
                               weir_record *update, weir_pieces_outcome *outcome);

/* Makes `*value`, which is stored for `id`, whole. It changes no state. */
weir_status weir_pieces_read(weir_pieces *pieces, const weir_aggregate_id *id, weir_bytes *value);
weir_status weir_pieces_has(weir_pieces *pieces, const weir_aggregate_id *id, bool *has);
/* Gives the pieces of a session to the longer one that replaces it, after its delete was taken with
 * this in place of weir_pieces_update. */
weir_status weir_pieces_move(weir_pieces *pieces, const weir_aggregate_id *from,
                             const weir_aggregate_id *to, weir_record *delete,
                             weir_pieces_outcome *outcome);

/* While `count` is not 0: gathers one aggregate for good. The step stores `update`'s value for
 * `id`, and sends the update if `*sends`. */
weir_status weir_pieces_release(weir_pieces *pieces, weir_aggregate_id *id, weir_record *update,
                                bool *sends);
#endif
