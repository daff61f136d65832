/* A converter decodes the messages on a topic into the records of a stream or table, whose values
 * are packed rows, and encodes such records as messages. It keeps the cause of its last failure,
 * which a callback passes to the engine with weir_wire_report. */
#ifndef WEIR_SQL_RUN_WIRE_H
#define WEIR_SQL_RUN_WIRE_H
#include "base/buf.h"
#include "format/row_source.h"
#include "sql/plan.h"
#include "sql/rows.h"

struct weir_sql_converter {
    const weir_relation *relation;
    weir_codec *topic_key, *inner_key, *value; /* `inner_key` is the key's encoding in process */
    weir_codec *value_reader; /* `value` itself, unless it needs a column for WEIR_DELETED_FIELD */
    const weir_type *read_columns;
    int deleted_column; /* among `read_columns`, or -1 */
    weir_conventions conventions;
    size_t shared_changes; /* its codecs' seen_fields->changes when it last shared them */
    weir_pool pool;
    bool keys_alike;
    bool keeps_key; /* a message's key is the record's too, byte for byte */
    /* By column: where decoding a message leaves its value, or NULL if nothing uses it. */
    const weir_value **decoded;
    weir_row_source *decoded_row;
    weir_value *row;   /* one per column */
    weir_value *parts; /* one per column of the key, or of the value */
    weir_buf *key_out, *value_out;
    weir_scratch scratch; /* its message is the detail of the last failure */
    int32_t reason;
    weir_scratch scalars; /* holds a row on its way to or from the public form */
};

/* Fills the draft's key and value, and its timestamp if a column gives one. */
weir_status weir_wire_decode(weir_sql_converter *converter, const weir_record *message,
                             weir_draft *out);
weir_status weir_wire_decode_key(weir_sql_converter *converter, weir_bytes key, weir_buf *out);
weir_status weir_wire_encode(weir_sql_converter *converter, const weir_record *record,
                             weir_buf *key, weir_buf *value);
/* The same in place, into the converter's own buffers. */
weir_status weir_wire_to_message(weir_sql_converter *converter, weir_record *record);
/* Sets the key and value of the message that holds `row`. */
weir_status weir_wire_message_of_row(weir_sql_converter *converter, weir_bytes row,
                                     weir_record *message);
/* Sets `*time_ms` from the row's timestamp column. */
weir_status weir_wire_time(weir_sql_converter *converter, weir_bytes row, int64_t *time_ms);

/* event_time.c. On false, the converter's scratch has the cause. The first leaves the time of a
 * tombstone that lacks one as it is. The second checks a message's own time, and may scale it. */
bool weir_event_time_of_column(weir_sql_converter *converter, const weir_value *column,
                               bool is_tombstone, int64_t *time_ms);
bool weir_event_time_of_message(weir_sql_converter *converter, int64_t *time_ms);
/* review.c: tells the source of any new field that the converter has met. */
void weir_share_seen_fields(weir_sql_converter *converter);

/* Fails a callback's `out` if `status` is WEIR_FAILED, and returns the status for the callback. */
weir_status weir_wire_report(const weir_sql_converter *converter, weir_status status,
                             weir_buf *out);

/* Encodes a key. One whose only part is null is a null key, whatever its format. */
static inline weir_status weir_wire_write_key(weir_codec *codec, const weir_value *parts,
                                              size_t count, weir_buf *out) {
    if (!parts || !count || (count == 1 && parts[0].is_null)) return weir_buf_set_null(out);
    return weir_codec_write(codec, parts, out);
}
#endif
