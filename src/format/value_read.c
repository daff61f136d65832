#include "format/value_read.h"

#include "format/convert.h"
#include "format/spelling.h"

#include <math.h>

typedef struct reading {
    weir_scratch *scratch;
    const weir_type *type;
    weir_bytes text;
    const weir_conventions *conventions;
    weir_value *out;
} reading;

static bool refuse(const reading *r, const char *advice) {
    return weir_scratch_fail(r->scratch, "\"%.*s\" is not a valid %s%s", WEIR_EXCERPT(r->text),
                             WEIR_TYPE_TEXT(r->type), advice);
}

/* ---- Numbers ---- */

static bool parse_whole(weir_bytes text, int64_t *out) {
    static const weir_type whole = {.kind = WEIR_TYPE_DECIMAL, .precision = 19};
    weir_decimal number = 0;
    if (weir_parse_integer(text, out)) return true;
    if (!weir_parse_decimal(text, &whole, WEIR_ROUND_EXACT, &number)) return false;
    *out = (int64_t)number;
    return *out == number;
}

bool weir_parse_number(const weir_type *type, weir_bytes text, weir_value *out) {
    *out = weir_integer_value(0);
    if (type->kind == WEIR_TYPE_DECIMAL)
        return weir_parse_decimal(text, type, WEIR_ROUND_EXACT, &out->decimal);
    if (type->kind != WEIR_TYPE_DOUBLE)
        return parse_whole(text, &out->integer) && weir_integer_fits(type->kind, out->integer);
    if (!weir_parse_double(text, &out->real)) return false;
    bool overflows = isinf(out->real) && text.data[text.size - 1] != 'y';
    return !overflows;
}

/* Kafka Connect and Debezium write decimals in base64 by default, and then only the schema has the
 * scale. The column's scale may differ from it, so that cannot stand in. */
static bool refuse_number(const reading *r) {
    weir_bytes bytes;
    bool is_base64 = r->text.size % 4 == 0 && weir_base64_decode(r->scratch, r->text, &bytes) &&
                     (r->type->kind > WEIR_TYPE_BIGINT || r->text.data[r->text.size - 1] == '=');
    if (r->scratch->status == WEIR_NO_MEMORY) return false;
    return refuse(r, is_base64 ? "; a decimal in base64 needs its scale. Have the connector attach "
                                 "its schema, or set decimal.format=NUMERIC (in Debezium, "
                                 "decimal.handling.mode=string)"
                               : "");
}

static bool parse_reading(const reading *r, const weir_plain_number *plain) {
    return weir_parse_number(r->type, weir_bytes_of(plain->text, plain->size), r->out);
}

static bool read_spelled_number(const reading *r) {
    weir_plain_number readings[2];
    unsigned fits = weir_spell_marks(r->text, readings);
    unsigned mark = (unsigned)r->conventions->decimal_mark;
    if (!fits) return refuse_number(r);
    if (mark && !(fits & mark)) return refuse(r, " with this --decimal-mark");
    if (!mark && fits == WEIR_DECIMAL_COMMA) mark = fits;
    /* 1.234 has a decimal point, as it has in JSON. In a column of integers, 1,234 has none. */
    bool is_ambiguous = !mark && weir_marks_disagree(fits, readings) &&
                        !memchr(r->text.data, '.', r->text.size) &&
                        (r->type->kind > WEIR_TYPE_BIGINT || parse_reading(r, &readings[1]));
    if (is_ambiguous && !r->conventions->is_unused)
        return weir_scratch_fail(r->scratch,
                                 "\"%.*s\" is ambiguous: its comma may group thousands or start a "
                                 "fraction. Declare a STRING, and use REPLACE and CAST",
                                 WEIR_EXCERPT(r->text));
    return parse_reading(r, &readings[mark == WEIR_DECIMAL_COMMA]) || refuse(r, "");
}

static bool read_number(const reading *r, bool loose) {
    bool may_be_plain = !loose || r->conventions->decimal_mark != WEIR_DECIMAL_COMMA;
    if (may_be_plain && weir_parse_number(r->type, r->text, r->out)) return true;
    return loose ? read_spelled_number(r) : refuse(r, "");
}

/* ---- Dates and timestamps ---- */

static bool set_instant(const reading *r, int64_t time_ms) {
    bool is_date = r->type->kind == WEIR_TYPE_DATE;
    *r->out = weir_integer_value(is_date ? weir_floor_divide(time_ms, WEIR_DAY_MS) : time_ms);
    return weir_integer_fits(r->type->kind, r->out->integer) || refuse(r, "");
}

static bool set_moment(const reading *r, const weir_moment *moment) {
    bool is_day = r->type->kind == WEIR_TYPE_DATE && moment->time_ms == 0;
    return set_instant(r, is_day ? moment->days * WEIR_DAY_MS : weir_moment_ms(moment));
}

static bool read_whole_time(const reading *r, int64_t number) {
    weir_epoch epoch = r->conventions->epoch;
    bool is_date = r->type->kind == WEIR_TYPE_DATE;
    bool has_eight_digits = r->text.size == 8;
    weir_moment compact;
    /* No other unit but a spreadsheet's has a plausible date among such small numbers. */
    if (is_date && epoch != WEIR_EPOCH_SPREADSHEET && number > -WEIR_DAYS_TO_YEAR_10000 &&
        number < WEIR_DAYS_TO_YEAR_10000)
        return set_instant(r, number * WEIR_DAY_MS);
    if (is_date && has_eight_digits && weir_spell_moment(r->text, 0, &compact))
        return set_moment(r, &compact);
    if (r->conventions->is_unused) return true;
    if (!epoch && (is_date ? number > -10000000000 && number < 100000000
                           : has_eight_digits && weir_spells_date(number)))
        return refuse(r, ": its unit is in doubt. Declare that with TIMESTAMP_UNIT, or on files "
                         "with --epoch; or if it spells a date, declare a DATE or a STRING");
    int64_t time_ms = 0;
    return weir_epoch_time(r->scratch, epoch, number, &time_ms) && set_instant(r, time_ms);
}

static bool read_unordered_date(const reading *r) {
    weir_moment readings[3];
    unsigned fits = weir_spell_orders(r->text, readings);
    unsigned order = r->conventions->is_unused ? fits & -fits : weir_sole_order(fits, readings);
    if (order) return set_moment(r, &readings[order >> 1]);
    if (!fits) return refuse(r, "");
    return weir_scratch_fail(r->scratch,
                             "the date \"%.*s\" is ambiguous: the order of its parts is unknown. "
                             "Declare a STRING, and use PARSE_DATE or PARSE_TIMESTAMP",
                             WEIR_EXCERPT(r->text));
}

static bool read_moment(const reading *r) {
    int64_t number = 0;
    if (r->type->kind == WEIR_TYPE_TIMESTAMP ? weir_parse_timestamp(r->text, &r->out->integer)
                                             : weir_parse_date(r->text, &r->out->integer))
        return true;
    if (parse_whole(r->text, &number)) return read_whole_time(r, number);
    int order = r->conventions->date_order;
    weir_moment moment;
    bool fits = weir_spell_moment(r->text, order ? order : WEIR_DAY_FIRST, &moment);
    if (fits && (order || !moment.needs_order)) return set_moment(r, &moment);
    if (moment.needs_order)
        return order ? refuse(r, " with this --date-order") : read_unordered_date(r);
    if (!weir_parse_double(r->text, &(double){0})) return refuse(r, "");
    return weir_epoch_parse(r->scratch, r->conventions->epoch, r->text, &number) &&
           set_instant(r, number);
}

/* ---- Any value ---- */

bool weir_value_read(weir_scratch *scratch, const weir_type *type, weir_bytes text, bool loose,
                     const weir_conventions *conventions, weir_value *out) {
    static const weir_conventions unknown = {0};
    int32_t kind = type->kind;
    reading r = {scratch, type, text, conventions ? conventions : &unknown, out};
    if (weir_kind_is_variable(kind))
        return loose || kind == WEIR_TYPE_STRING ? weir_flat_value_parse(scratch, type, text, out)
                                                 : refuse(&r, "");
    if (loose) r.text = weir_strip(text);
    *out = weir_null_value();
    if (loose && weir_spells_null(r.text)) return true;
    if (weir_kind_is_number(kind)) return read_number(&r, loose);
    *out = weir_integer_value(0);
    if (kind == WEIR_TYPE_BOOLEAN)
        return weir_spell_boolean(r.text, &out->integer) || refuse(&r, "");
    if (kind == WEIR_TYPE_TIME)
        return weir_parse_number(type, r.text, out) || weir_spell_time(r.text, &out->integer) ||
               refuse(&r, "");
    if (kind == WEIR_TYPE_NULL) return refuse(&r, "");
    if (!conventions && weir_parse_integer(r.text, &out->integer))
        return weir_integer_fits(kind, out->integer) || refuse(&r, "");
    return read_moment(&r);
}
