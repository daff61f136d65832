#include "files/notation.h"

#include "format/convert.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum {
    SPREADSHEET_1970 = 25569,
    SPREADSHEET_2000 = 36526,
    SPREADSHEET_2050 = 54789,
    DAYS_TO_YEAR_10000 = 2932897
};

typedef struct cell {
    weir_notation *notation;
    weir_column_notes *notes;
    const weir_field *field;
    weir_bytes text;
    weir_scratch *scratch;
    weir_value *out;
} cell;

static bool refuse(const cell *c, const char *advice) {
    return weir_scratch_fail(c->scratch, "'%.*s' is not a valid %s%s", WEIR_EXCERPT(c->text),
                             WEIR_TYPE_TEXT(c->field->type), advice);
}

/* The one convention that the closest evidence shows; 0 if it shows none, or both. */
static unsigned verdict(unsigned column, unsigned file) {
    unsigned shown = column ? column : file;
    return shown == 1 || shown == 2 ? shown : 0;
}

/* ---- Numbers ---- */

static bool parse_plain(const weir_type *type, weir_bytes text, weir_scratch *scratch,
                        weir_value *out) {
    static const weir_type whole = {.kind = WEIR_TYPE_DECIMAL, .precision = 19};
    if (type->kind != WEIR_TYPE_INT && type->kind != WEIR_TYPE_BIGINT) {
        bool parsed = weir_value_parse(scratch, type, text, out);
        scratch->status = WEIR_OK;
        bool overflows = parsed && type->kind == WEIR_TYPE_DOUBLE && isinf(out->real) &&
                         weir_is_digit(text.data[text.size - 1]);
        return parsed && !overflows;
    }
    int64_t most = type->kind == WEIR_TYPE_INT ? INT32_MAX : INT64_MAX;
    weir_decimal number = 0;
    if (!weir_parse_decimal(text, &whole, WEIR_ROUND_EXACT, &number)) return false;
    *out = weir_integer_value((int64_t)number);
    return number <= most && number >= -most - 1;
}

static bool note_mark(const cell *c, unsigned mark) {
    weir_notation *n = c->notation;
    c->notes->evidence.marks |= mark;
    n->file.marks |= mark;
    if (mark != WEIR_DECIMAL_COMMA || !n->presumed || n->surveying || n->surveyed) return true;
    n->doubt = true;
    return weir_scratch_fail(
        c->scratch,
        "'%.*s' has a decimal comma, but earlier numbers like 1.234 were read "
        "with a decimal point. Add --decimal-mark comma or --decimal-mark point",
        WEIR_EXCERPT(c->text));
}

/* Chooses between two readings, the first with a decimal point. 0 raises a doubt. */
static unsigned choose_mark(const cell *c, const weir_plain_number readings[2]) {
    weir_notation *n = c->notation;
    weir_evidence *own = &c->notes->evidence;
    bool is_whole = c->field->type->kind <= WEIR_TYPE_BIGINT;
    bool has_point = memchr(c->text.data, '.', c->text.size) != NULL;
    bool is_usual = has_point && n->favours_point;
    unsigned grouping = has_point ? WEIR_DECIMAL_COMMA : WEIR_DECIMAL_POINT;
    if (is_whole && !is_usual &&
        !memmem(c->text.data, c->text.size, has_point ? ".000" : ",000", 4)) {
        own->marks_if_whole |= grouping;
        n->file.marks_if_whole |= grouping;
    }
    if (n->surveying || (c->notes->is_unused && !is_whole)) return grouping ^ 3;
    if (c->notes->is_unused) return grouping;
    if (is_usual && !(n->file.marks & WEIR_DECIMAL_COMMA) &&
        (n->is_live || (n->may_presume && !is_whole))) {
        n->presumed = n->presumed || own->marks == 0;
        return WEIR_DECIMAL_POINT;
    }
    unsigned mark = verdict(own->marks, n->file.marks);
    if (!n->file.marks)
        mark = is_usual ? WEIR_DECIMAL_POINT : verdict(own->marks_if_whole, n->file.marks_if_whole);
    if (mark && (n->surveyed || n->is_live)) return mark;
    n->doubt = true;
    weir_scratch_fail(c->scratch,
                      "'%.*s' is ambiguous: it is %.*s with --decimal-mark point, and %.*s with "
                      "--decimal-mark comma. Add one of those",
                      WEIR_EXCERPT(c->text), (int)readings[0].size, readings[0].text,
                      (int)readings[1].size, readings[1].text);
    return 0;
}

static bool parse_spelled_number(const cell *c) {
    weir_plain_number readings[2];
    unsigned fits = 0;
    if (weir_spell_number(c->text, WEIR_DECIMAL_POINT, &readings[0])) fits |= WEIR_DECIMAL_POINT;
    if (weir_spell_number(c->text, WEIR_DECIMAL_COMMA, &readings[1])) fits |= WEIR_DECIMAL_COMMA;
    if (!fits) return refuse(c, "");
    unsigned mark = (unsigned)c->notation->dialect.decimal_mark;
    if (mark && !(fits & mark)) return refuse(c, " with this --decimal-mark");
    if (!mark && fits != 3) {
        mark = fits;
        if (!note_mark(c, mark)) return false;
    } else if (!mark) {
        bool agree = weir_view_equal(weir_view(readings[0].text, readings[0].size),
                                     weir_view(readings[1].text, readings[1].size));
        mark = agree ? WEIR_DECIMAL_POINT : choose_mark(c, readings);
        if (!mark) return false;
    }
    weir_bytes plain = weir_view(readings[mark - 1].text, readings[mark - 1].size);
    return parse_plain(c->field->type, plain, c->scratch, c->out) || refuse(c, "");
}

/* Whether plain text can be taken at its word, with no evidence to gather or to weigh. */
static bool is_routine(const cell *c) {
    const weir_notation *n = c->notation;
    if (n->dialect.decimal_mark) return n->dialect.decimal_mark == WEIR_DECIMAL_POINT;
    bool may_be_grouped = c->text.size >= 5 && c->text.data[c->text.size - 4] == '.';
    if (!may_be_grouped) return c->notes->evidence.marks & WEIR_DECIMAL_POINT;
    bool is_settled = n->presumed || (c->notes->evidence.marks && (n->may_presume || n->surveyed));
    return is_settled && !n->surveying && !(n->file.marks & WEIR_DECIMAL_COMMA) &&
           c->field->type->kind > WEIR_TYPE_BIGINT;
}

static bool parse_number(const cell *c, bool loose) {
    const weir_type *type = c->field->type;
    int64_t whole = 0;
    if (type->kind <= WEIR_TYPE_BIGINT && weir_parse_integer(c->text, &whole)) {
        *c->out = weir_integer_value(whole);
        return type->kind == WEIR_TYPE_BIGINT || whole == (int32_t)whole || refuse(c, "");
    }
    bool is_plain = !loose || is_routine(c) || !memchr(c->text.data, '.', c->text.size);
    if (is_plain && parse_plain(type, c->text, c->scratch, c->out)) return true;
    return loose ? parse_spelled_number(c) : refuse(c, "");
}

/* ---- Dates and times ---- */

static void warn_of_unit(weir_notation *n, size_t column, int64_t number, const char *unit,
                         const char *option) {
    if (n->columns[column].warned || n->columns[column].is_unused || n->surveying || *n->warning)
        return;
    n->columns[column].warned = true;
    const weir_field *field = &n->type->fields[column];
    (void)snprintf(n->warning, sizeof n->warning,
                   "%.60s holds %" PRId64
                   ", which looks like %s, but is read as %s since 1970. Say "
                   "which with --epoch %s.",
                   field->name, number, unit,
                   field->type->kind == WEIR_TYPE_DATE ? "days" : "milliseconds", option);
}

/* `one` is the `number` that stands for one whole unit. */
static bool scale_epoch(weir_epoch epoch, weir_decimal number, weir_decimal one, int64_t *time_ms) {
    if (epoch == WEIR_EPOCH_SECONDS) number *= 1000;
    if (epoch == WEIR_EPOCH_MICROS) one *= 1000;
    if (epoch == WEIR_EPOCH_NANOS) one *= 1000000;
    if (epoch == WEIR_EPOCH_SPREADSHEET)
        number = (number - SPREADSHEET_1970 * one) * WEIR_DAY_MS + one / 2;
    number = number / one - (number % one < 0);
    *time_ms = (int64_t)number;
    return number == *time_ms;
}

/* Such as 20260304 or 20260304101500. */
static bool spells_date(int64_t number) {
    char digits[WEIR_PRINT_SIZE];
    weir_moment moment;
    int64_t date = number >= 100000000 ? number / 1000000 : number;
    return date >= 19000101 && date < 21000101 &&
           weir_spell_moment(weir_view(digits, weir_print_integer(digits, date)), 0, &moment);
}

/* Only a column's first number is judged, since among many small times some spell a date. */
static void warn_of_compact_date(weir_notation *n, size_t column, int64_t number) {
    weir_column_notes *notes = &n->columns[column];
    if (notes->has_epoch || notes->is_unused || n->surveying || *n->warning) return;
    notes->has_epoch = true;
    if (!spells_date(number)) return;
    (void)snprintf(n->warning, sizeof n->warning,
                   "%.40s holds %" PRId64 ", which looks like a date, but is read as milliseconds "
                   "since 1970. Confirm that with --epoch millis, or declare a STRING and give "
                   "its pattern to TIMESTAMP_FORMAT or PARSE_TIMESTAMP.",
                   n->type->fields[column].name, number);
}

bool weir_notation_event_time(weir_notation *notation, size_t column, int64_t number,
                              int64_t *time_ms) {
    if (notation->dialect.epoch) return scale_epoch(notation->dialect.epoch, number, 1, time_ms);
    warn_of_compact_date(notation, column, number);
    /* As seconds, these run from 1973 to 2286; as milliseconds, they lie in early 1970. */
    if (number >= 100000000 && number < 10000000000)
        warn_of_unit(notation, column, number, "epoch seconds", "seconds or --epoch millis");
    if (number >= (int64_t)DAYS_TO_YEAR_10000 * WEIR_DAY_MS)
        warn_of_unit(notation, column, number, "a finer unit", "micros, nanos or millis");
    *time_ms = number;
    return true;
}

static bool set_instant(const cell *c, int64_t time_ms) {
    bool is_date = c->field->type->kind == WEIR_TYPE_DATE;
    *c->out = weir_integer_value(is_date ? weir_floor_divide(time_ms, WEIR_DAY_MS) : time_ms);
    return !is_date || c->out->integer == (int32_t)c->out->integer || refuse(c, "");
}

static bool parse_whole_epoch(const cell *c, int64_t number) {
    weir_notation *n = c->notation;
    size_t column = (size_t)(c->notes - n->columns);
    weir_moment compact;
    bool is_date = c->field->type->kind == WEIR_TYPE_DATE && !n->dialect.epoch;
    if (c->text.size == 8 && !n->dialect.epoch && is_date &&
        weir_spell_moment(c->text, 0, &compact))
        return set_instant(c, weir_moment_ms(&compact));
    if (is_date && number > -DAYS_TO_YEAR_10000 && number < DAYS_TO_YEAR_10000) {
        if (number >= SPREADSHEET_2000 && number < SPREADSHEET_2050)
            warn_of_unit(n, column, number, "a spreadsheet's serial date", "spreadsheet");
        return set_instant(c, number * WEIR_DAY_MS);
    }
    if (is_date && number > -10000000000 && number < 10000000000)
        return refuse(c, "; name its unit with --epoch, such as --epoch seconds");
    int64_t time_ms = 0;
    return weir_notation_event_time(n, column, number, &time_ms) ? set_instant(c, time_ms)
                                                                 : refuse(c, "");
}

static bool parse_fractional_epoch(const cell *c) {
    static const weir_type fine = {.kind = WEIR_TYPE_DECIMAL, .precision = 29, .scale = 10};
    weir_decimal number = 0;
    weir_value whole;
    if (parse_plain(weir_type_of(WEIR_TYPE_BIGINT), c->text, c->scratch, &whole))
        return parse_whole_epoch(c, whole.integer);
    if (!weir_parse_decimal(c->text, &fine, WEIR_ROUND_FLOOR, &number)) return refuse(c, "");
    weir_epoch epoch = c->notation->dialect.epoch;
    if (!epoch) return refuse(c, "; name its unit with --epoch seconds, millis or spreadsheet");
    int64_t time_ms = 0;
    return scale_epoch(epoch, number, 10000000000, &time_ms) ? set_instant(c, time_ms)
                                                             : refuse(c, "");
}

static bool set_moment(const cell *c, const weir_moment *moment) {
    bool is_day = c->field->type->kind == WEIR_TYPE_DATE && moment->time_ms == 0;
    return set_instant(c, is_day ? moment->days * WEIR_DAY_MS : weir_moment_ms(moment));
}

/* A two-digit year may come first, so no day above 12 can settle such a date. */
static bool parse_unordered_date(const cell *c, const weir_moment readings[3], unsigned fits) {
    weir_notation *n = c->notation;
    weir_evidence *own = &c->notes->evidence;
    bool short_year = readings[0].short_year;
    unsigned order = verdict(fits, 0);
    if (order && !short_year) {
        own->orders |= order;
        n->file.orders |= order;
    }
    if (fits == 3 && readings[0].days == readings[1].days) order = WEIR_DAY_FIRST;
    if (!order && (n->surveying || c->notes->is_unused)) order = fits & -fits;
    if (!order && !short_year && (n->surveyed || n->is_live))
        order = verdict(own->orders, n->file.orders);
    if (order) return set_moment(c, &readings[order >> 1]);
    n->doubt = true;
    const char *cause = n->file.orders == 3 ? "this file has dates in both orders"
                                            : "no day above 12 shows which comes first";
    return weir_scratch_fail(
        c->scratch,
        "the date '%.*s' is ambiguous: %s. Add --date-order dmy for day first, "
        "or --date-order mdy for month first%s",
        WEIR_EXCERPT(c->text), short_year ? "its year has two digits" : cause,
        short_year ? ", or ymd" : "");
}

static bool parse_moment(const cell *c) {
    int64_t number = 0;
    if (weir_parse_integer(c->text, &number)) return parse_whole_epoch(c, number);
    if (c->field->type->kind == WEIR_TYPE_TIMESTAMP ? weir_parse_timestamp(c->text, &number)
                                                    : weir_parse_date(c->text, &number)) {
        *c->out = weir_integer_value(number);
        return true;
    }
    int order = c->notation->dialect.date_order;
    weir_moment readings[3];
    unsigned fits = weir_spell_moment(c->text, order ? order : WEIR_DAY_FIRST, &readings[0]);
    if (fits && (order || !readings[0].needs_order)) return set_moment(c, &readings[0]);
    if (!readings[0].needs_order) return parse_fractional_epoch(c);
    if (order) return refuse(c, " with this --date-order");
    if (weir_spell_moment(c->text, WEIR_MONTH_FIRST, &readings[1])) fits |= WEIR_MONTH_FIRST;
    if (weir_spell_moment(c->text, WEIR_YEAR_FIRST, &readings[2])) fits |= WEIR_YEAR_FIRST;
    return fits ? parse_unordered_date(c, readings, fits) : refuse(c, "");
}

bool weir_notation_parse(void *user, size_t column, weir_bytes text, bool loose,
                         weir_scratch *scratch, weir_value *out) {
    weir_notation *n = user;
    const weir_field *field = &n->type->fields[column];
    int32_t kind = field->type->kind;
    if (loose && (text.size == 0 || !weir_is_digit(*text.data) ||
                  !weir_is_digit(text.data[text.size - 1]))) {
        if (kind == WEIR_TYPE_BYTES) return weir_value_parse(scratch, field->type, text, out);
        text = weir_trim(text);
        *out = weir_null_value();
        if (weir_spells_null(text)) return true;
    }
    cell c = {n, &n->columns[column], field, text, scratch, out};
    if (weir_kind_is_number(kind)) return parse_number(&c, loose);
    if (kind == WEIR_TYPE_TIMESTAMP || kind == WEIR_TYPE_DATE) return parse_moment(&c);
    *out = weir_integer_value(0);
    if (kind == WEIR_TYPE_BOOLEAN) return weir_spell_boolean(text, &out->integer) || refuse(&c, "");
    if (kind == WEIR_TYPE_TIME && weir_spell_time(text, &out->integer)) return true;
    return weir_value_parse(scratch, field->type, text, out);
}
