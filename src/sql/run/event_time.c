/* Finds a record's event time, from the column that TIMESTAMP names or from the Kafka message, and
 * converts it to milliseconds. wire.h declares these functions. */
#include "format/convert.h"
#include "sql/run/wire.h"

/* Goes down through STRUCTs to the field that TIMESTAMP names. */
static weir_value field_of(const weir_relation *r, weir_value value) {
    const weir_type *type = r->columns[r->info.timestamp_column].type;
    for (size_t i = 0; i < r->time.depth && !value.is_null; i++) {
        value = weir_row_get(type, value.bytes, r->time.path[i]);
        type = type->fields[r->time.path[i]].type;
    }
    return value;
}

static bool convert(weir_sql_converter *c, const weir_value *value, int64_t *time_ms) {
    const weir_time_column *time = &c->relation->time;
    weir_epoch epoch = c->conventions.epoch;
    char digits[WEIR_PRINT_SIZE];
    switch (time->type->kind) {
    case WEIR_TYPE_TIMESTAMP: *time_ms = value->integer; return true;
    case WEIR_TYPE_STRING:
        return weir_pattern_parse(time->pattern, value->bytes, NULL, &c->scratch, time_ms);
    case WEIR_TYPE_INT:
    case WEIR_TYPE_BIGINT: return weir_epoch_time(&c->scratch, epoch, value->integer, time_ms);
    default:
        return weir_epoch_parse(
            &c->scratch, epoch,
            weir_bytes_of(digits, weir_print_fixed(digits, time->type, value, WEIR_TIMES_NUMERIC)),
            time_ms);
    }
}

bool weir_event_time_of_column(weir_sql_converter *converter, const weir_value *column,
                               bool is_tombstone, int64_t *time_ms) {
    const weir_relation *r = converter->relation;
    weir_scratch *scratch = &converter->scratch;
    weir_value value = field_of(r, *column);
    int64_t time = 0;
    if (value.is_null)
        return is_tombstone ||
               weir_scratch_fail(scratch, "the timestamp column %s is null", r->time.name);
    if (!convert(converter, &value, &time))
        return weir_scratch_prefix(scratch, "column %s: ", r->time.name);
    if (time < 0)
        return weir_scratch_fail(scratch, "the timestamp column %s is before 1970", r->time.name);
    *time_ms = time;
    return true;
}

/* Kafka's timestamps are milliseconds, but some producers pass another unit by mistake. If no unit
 * is declared, this catches only seconds since 2001. A finer unit gives a time far in the future,
 * which the source rejects anyway. */
bool weir_event_time_of_message(weir_sql_converter *converter, int64_t *time_ms) {
    const weir_relation *r = converter->relation;
    weir_epoch declared = converter->conventions.epoch;
    if (*time_ms < 1000000000 || !r->is_declared || r->info.time != WEIR_TIME_RECORD) return true;
    weir_epoch suggested = weir_epoch_suggested(*time_ms);
    if (suggested != (declared ? declared : WEIR_EPOCH_SECONDS)) return true;
    return weir_epoch_time(&converter->scratch, declared, *time_ms, time_ms) ||
           weir_scratch_prefix(&converter->scratch, "the record's timestamp: ");
}
