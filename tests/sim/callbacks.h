/* What the pipelines compute. Results depend on every byte of every record that went into them. */
#ifndef WEIR_SIM_CALLBACKS_H
#define WEIR_SIM_CALLBACKS_H
#include "scenario.h"

weir_status weir_cb_decode(void *user, const weir_record *record, weir_draft *out);
weir_status weir_cb_reference(void *user, const weir_record *record, weir_buf *out);
weir_status weir_cb_group(void *user, const weir_record *record, weir_buf *out);
/* One of a few keys, by the record's key. A sentinel keeps its own. */
weir_status weir_cb_family(void *user, const weir_record *record, weir_buf *out);
/* Keeps most records, and all sentinels. */
weir_status weir_cb_most(void *user, const weir_record *record, int64_t *out, weir_buf *note);
weir_status weir_cb_tag(void *user, const weir_record *record, weir_buf *out);
/* Gives the record under its reference, and again under its group. */
weir_status weir_cb_twice(void *user, const weir_record *record, weir_draft *out);
weir_status weir_cb_pair(void *user, const weir_match *match, weir_buf *out);

/* An aggregate is a count and a digest. Only `chain` depends on the order of its records. */
weir_status weir_cb_zero(void *user, const weir_record *record, weir_buf *aggregate);
weir_status weir_cb_add(void *user, const weir_record *record, weir_buf *aggregate);
weir_status weir_cb_chain(void *user, const weir_record *record, weir_buf *aggregate);
weir_status weir_cb_subtract(void *user, const weir_record *record, weir_buf *aggregate);
weir_status weir_cb_merge(void *user, const weir_record *record, weir_buf *aggregate);
weir_status weir_cb_largest(void *user, const weir_record *record, weir_buf *aggregate);

/* Adds a processor that folds each record into a store of every kind, and sends what they held. */
weir_stream *weir_add_bookkeeper(weir_builder *builder, weir_stream *stream);
/* Adds one that holds each record until a timer on that WEIR_CLOCK_ fires. */
weir_stream *weir_add_delay(weir_builder *builder, weir_stream *stream, int64_t clock);

/* For sinks, whose `user` is their topic's weir_sim_limits. The first encoder makes some records
 * break those. The second is its model: it also rejects what the topic would refuse. */
weir_status weir_cb_spoil(void *user, const weir_record *record, weir_draft *out);
weir_status weir_cb_foresee(void *user, const weir_record *record, weir_draft *out);
bool weir_is_invalid(weir_bytes value);
#endif
