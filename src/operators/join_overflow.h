/* The overflow holds those records of one side of a join that its log has declined. They are
 * ordinary entries of the step's state, so they spill to disk, and need no index in memory however
 * many there are. Release 0.1 had no log and kept every record in this form, so what it stored is
 * simply an overflow.
 *
 * Time is cut into segments, so that old records can be dropped a whole segment at a time. Most
 * keys have only one record in a segment, and a hash table finds that far sooner than a tree would.
 * So the records lie in two parts, and a third lists those that wait:
 *
 *   firsts     segment, key                    -> whether `others` has more, a number, the record
 *   others     segment, key, timestamp, number -> the record
 *   unmatched  timestamp, key, number          -> nothing */
#ifndef WEIR_OPERATORS_JOIN_OVERFLOW_H
#define WEIR_OPERATORS_JOIN_OVERFLOW_H
#include "base/buf.h"
#include "operators/join_record.h"
#include "state/kv.h"

enum { WEIR_JOIN_PLACE_BYTES = 16, WEIR_JOIN_KEY_CLASSES = 64 };

typedef struct weir_join_overflow {
    weir_kv *firsts;
    weir_kv *others;
    weir_kv *unmatched;
    int64_t segment_ms;
    weir_buf at;           /* scratch, for the keys of records */
    weir_buf unmatched_at; /* the same for `unmatched`, which a visitor may write */
    weir_buf closing;      /* the key in `unmatched` that closing has come to; null at the end */
    /* Keys fall into classes by their hash, and no record of a class is later than its time here.
     * So a few hot keys in the overflow do not make every search read it. */
    int64_t latest_ms[WEIR_JOIN_KEY_CLASSES];
} weir_join_overflow;

/* The caller has set the parts and `segment_ms`. */
weir_status weir_join_overflow_open(weir_join_overflow *overflow, weir_heap *heap);
void weir_join_overflow_release(weir_join_overflow *overflow);

/* ---- Records ---- */

/* Whether a record of these sizes would fit the changelog. */
bool weir_join_overflow_fits(const weir_join_overflow *overflow, size_t key_size,
                             size_t packed_size);
weir_status weir_join_overflow_add(weir_join_overflow *overflow, weir_join_key key,
                                   weir_join_place place, weir_bytes packed);
/* `*packed` is null if there is none. */
weir_status weir_join_overflow_get(weir_join_overflow *overflow, weir_bytes key,
                                   weir_join_place place, weir_bytes *packed);

/* False if the search would find nothing. */
static inline bool weir_join_overflow_may_have(const weir_join_overflow *overflow,
                                               const weir_join_search *search) {
    return overflow->latest_ms[search->key.hash % WEIR_JOIN_KEY_CLASSES] >=
           search->from.timestamp_ms;
}
weir_status weir_join_overflow_visit(weir_join_overflow *overflow, const weir_join_search *search,
                                     weir_join_visitor visit, void *user);

/* `time_ms` is the start of a segment. */
weir_status weir_join_overflow_expire(weir_join_overflow *overflow, int64_t time_ms);

/* ---- Waiting ---- */

weir_status weir_join_overflow_wait(weir_join_overflow *overflow, weir_bytes key,
                                    weir_join_place place);
weir_status weir_join_overflow_settle(weir_join_overflow *overflow, weir_bytes key,
                                      weir_join_place place, bool *was_waiting);

/* Moves `closing` to the first waiting record, or to the next one. */
weir_status weir_join_overflow_step_closing(weir_join_overflow *overflow, bool from_start);
/* Gives the record that `closing` has come to, or returns false at the end. */
bool weir_join_overflow_closing(const weir_join_overflow *overflow, weir_bytes *key,
                                weir_join_place *place);
/* Deletes each key in `unmatched` that `closing` has passed. */
weir_status weir_join_overflow_delete_closed(weir_join_overflow *overflow);
#endif
