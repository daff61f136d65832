/* A join buffer holds the stored records of one side of a stream-stream join, and knows which of
 * them still wait for a partner. A record lies in one of two places, and callers cannot tell which:
 *
 *   the log        (join_log.h) is in memory, and fast. join_queue.h orders its waiting records,
 *                  and join_journal.h takes its records to the changelog and the disk.
 *   the overflow   (join_overflow.h) takes what the log declines, because memory is short, the key
 *                  is very hot or the record is large. It can spill.
 *
 * This file decides where a record goes, and merges the two whenever order matters. A record moves
 * only in a restore, if the log no longer has room for it. Callers pass records packed. */
#ifndef WEIR_OPERATORS_JOIN_BUFFER_H
#define WEIR_OPERATORS_JOIN_BUFFER_H
#include "operators/join_journal.h"
#include "operators/join_log.h"
#include "operators/join_overflow.h"
#include "operators/join_queue.h"

typedef struct weir_join_buffer_setup {
    weir_heap *heap;
    weir_kv *firsts, *others, *unmatched, *journal;
    int64_t segment_ms;
    int64_t closed_below_ms;  /* as last given to weir_join_buffer_forget_closed, or 0 */
    int64_t dropped_below_ms; /* as last given to weir_join_buffer_expire, or 0 */
    int64_t max_timestamp_ms; /* see future.h */
} weir_join_buffer_setup;

typedef struct weir_join_buffer {
    weir_join_buffer_setup setup;
    weir_join_log log;
    weir_join_queue queue;
    weir_join_journal journal;
    weir_join_overflow overflow;

    int64_t added_number;     /* of the record last added */
    weir_join_entry *added;   /* and its entry, or NULL if it went to the overflow */
    weir_join_entry *closing; /* the record to close next, or NULL if the overflow has that */
    weir_join_entry *closed;  /* a list of the entries just closed that have the latest time */
    bool is_restoring;        /* the journal may have more pages */
    weir_join_page restored;  /* the last page that was read */
    weir_buf kept;            /* scratch, for the items that stay in that page */
} weir_join_buffer;

/* ---- Opening ---- */

/* Afterwards, call only weir_join_buffer_restore_page for as long as `is_restoring`. */
weir_status weir_join_buffer_open(weir_join_buffer *buffer, const weir_join_buffer_setup *setup);
/* Reads one page of the journal into the log. What the log declines moves to the overflow, so the
 * state may change. A commit may come between any two pages. */
weir_status weir_join_buffer_restore_page(weir_join_buffer *buffer);
/* Accepts a zeroed buffer, and one that failed to open. */
void weir_join_buffer_release(weir_join_buffer *buffer);
/* Call it before each commit. */
weir_status weir_join_buffer_flush(weir_join_buffer *buffer);

/* ---- Records ---- */

/* WEIR_TOO_LARGE if the record would not fit the changelog. */
weir_status weir_join_buffer_add(weir_join_buffer *buffer, weir_join_key key, weir_join_place place,
                                 weir_bytes packed);
/* Of this buffer's functions, the visitor may call only weir_join_buffer_settle. */
weir_status weir_join_buffer_visit(weir_join_buffer *buffer, const weir_join_search *search,
                                   weir_join_visitor visit, void *user);
/* Frees the log's memory for records before `time_ms`. None of them may still wait, and no later
 * search may ask for them. */
void weir_join_buffer_trim(weir_join_buffer *buffer, int64_t time_ms);
/* Drops such records from the journal and the overflow. `time_ms` is the start of a segment. */
weir_status weir_join_buffer_expire(weir_join_buffer *buffer, int64_t time_ms);

/* ---- Waiting ---- */

/* Makes a stored record wait. */
weir_status weir_join_buffer_wait(weir_join_buffer *buffer, weir_join_key key,
                                  weir_join_place place);
/* Ends the wait of a record that a search has found, if it waits. */
weir_status weir_join_buffer_settle(weir_join_buffer *buffer, weir_bytes key,
                                    const weir_join_partner *partner, bool *was_waiting);

/* Closing goes through the waiting records in order, with no other calls between these. The first
 * two give the timestamp of the record that it has come to, or WEIR_END_OF_TIME. */
weir_status weir_join_buffer_first_waiting(weir_join_buffer *buffer, int64_t *timestamp_ms);
weir_status weir_join_buffer_close_one(weir_join_buffer *buffer, int64_t *timestamp_ms);
/* Lends the record that it has come to. */
weir_status weir_join_buffer_get_closing(weir_join_buffer *buffer, weir_bytes *packed);
/* Ends the closing, if any records were closed. Every record before `time_ms` has now closed, and
 * the caller saves that time, so nothing is logged for them. Only if `is_cut_short` may some at
 * `time_ms` have closed too, and each of those is logged. */
weir_status weir_join_buffer_forget_closed(weir_join_buffer *buffer, int64_t time_ms,
                                           bool is_cut_short);
#endif
