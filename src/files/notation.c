#include "files/notation.h"

#include "format/convert.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum {
    SPREADSHEET_1970 = 25569,
    SPREADSHEET_2000 = 36526,
    SPREADSHEET_2050 = 54789,
    DAYS_TO_YEAR_10000 = 2932897,
    NUMBERS_PER_WITNESS = 20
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

/* ---- Evidence ---- */

enum { BOTH = 3 };

static unsigned shown(const weir_witnesses pair[2]) {
    return (pair[0].count > 0 ? 1U : 0U) | (pair[1].count > 0 ? 2U : 0U);
}

static void add_witness(const cell *c, weir_witnesses *witnesses) {
    if (c->notation->surveyed || witnesses->count++ > 0) return;
    witnesses->line = c->notation->line;
    weir_bytes start = c->text;
    if (start.size >= sizeof witnesses->text) start.size = sizeof witnesses->text - 1;
    memcpy(witnesses->text, start.data, weir_utf8_prefix(start));
}

void weir_notation_start_survey(weir_notation *notation) {
    notation->surveying = true;
    notation->file = (weir_evidence){0};
    for (size_t i = 0; i < notation->type->field_count; i++)
        notation->columns[i].evidence = (weir_evidence){0};
}

bool weir_notation_end_survey(weir_notation *notation) {
    notation->surveying = false;
    notation->surveyed = true;
    return notation->presumed && shown(notation->file.marks) & WEIR_DECIMAL_COMMA;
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

static const char *mark_name(unsigned mark) {
    return mark == WEIR_DECIMAL_POINT ? "point" : "comma";
}

static bool note_mark(const cell *c, unsigned mark) {
    weir_notation *n = c->notation;
    add_witness(c, &c->notes->evidence.marks[mark - 1]);
    add_witness(c, &n->file.marks[mark - 1]);
    if (!(n->presumed & ~mark) || n->surveying || n->surveyed) return true;
    n->doubt = true;
    return weir_scratch_fail(c->scratch,
                             "'%.*s' has a decimal %s, but earlier numbers with two readings were "
                             "read with a decimal %s. Add --decimal-mark comma or --decimal-mark "
                             "point",
                             WEIR_EXCERPT(c->text), mark_name(mark), mark_name(mark ^ BOTH));
}

/* Returns the mark that the closest evidence shows; or 0, and why it will not do. A stray value
 * must not decide how a column is read, least of all against what the delimiter suggests.
 * `grouping` is the mark under which the cell has no fraction. */
static unsigned weigh_marks(const cell *c, unsigned grouping, char *cause, size_t cause_size) {
    const weir_notation *n = c->notation;
    const weir_evidence *own = &c->notes->evidence;
    bool has_marks = shown(n->file.marks) != 0;
    const weir_witnesses *column = has_marks ? own->marks : own->marks_if_whole;
    const weir_witnesses *file = has_marks ? n->file.marks : n->file.marks_if_whole;
    const weir_witnesses *pair = shown(file) == BOTH && shown(column) ? column : file;
    unsigned usual = n->favours_point ? WEIR_DECIMAL_POINT : WEIR_DECIMAL_COMMA;
    unsigned mark = shown(pair);
    if (n->favours_point && grouping != usual && (!has_marks || mark == usual)) return usual;
    if (!mark) return 0;
    if (mark == grouping && shown(own->marks_if_whole) == mark) return mark;
    bool overturns = mark == grouping && mark != usual;
    if (overturns) pair = file;
    if (shown(pair) == BOTH) {
        (void)snprintf(cause, cause_size,
                       ", as the file has both marks ('%s' on line %" PRId64
                       ", '%s' on line %" PRId64 ")",
                       pair[0].text, pair[0].line, pair[1].text, pair[1].line);
        return 0;
    }
    const weir_witnesses *witnesses = &pair[mark - 1];
    int64_t reach = witnesses->count * (overturns ? 1 : NUMBERS_PER_WITNESS);
    if (reach >= own->ambiguous_numbers && (mark == usual || witnesses->count > 1)) return mark;
    (void)snprintf(cause, cause_size,
                   ", as too few values show a decimal %s (%" PRId64 ", from '%s' on line %" PRId64
                   ")",
                   mark_name(mark), witnesses->count, witnesses->text, witnesses->line);
    return 0;
}

/* Chooses between two readings, the first with a decimal point. 0 raises a doubt. */
static unsigned choose_mark(const cell *c, const weir_plain_number readings[2]) {
    weir_notation *n = c->notation;
    weir_evidence *own = &c->notes->evidence;
    bool is_whole = c->field->type->kind <= WEIR_TYPE_BIGINT;
    bool has_point = memchr(c->text.data, '.', c->text.size) != NULL;
    bool is_usual = has_point && n->favours_point;
    unsigned grouping = has_point ? WEIR_DECIMAL_COMMA : WEIR_DECIMAL_POINT;
    own->ambiguous_numbers += !n->surveyed;
    if (is_whole && !is_usual &&
        !memmem(c->text.data, c->text.size, has_point ? ".000" : ",000", 4)) {
        add_witness(c, &own->marks_if_whole[grouping - 1]);
        add_witness(c, &n->file.marks_if_whole[grouping - 1]);
    }
    if (n->surveying || (c->notes->is_unused && !is_whole)) return grouping ^ BOTH;
    if (c->notes->is_unused) return grouping;
    bool presumes =
        is_usual && n->may_presume && !is_whole && !(shown(n->file.marks) & WEIR_DECIMAL_COMMA);
    char cause[160] = "";
    unsigned mark = 0;
    if (presumes || n->surveyed || n->is_live) mark = weigh_marks(c, grouping, cause, sizeof cause);
    n->presumed |= mark;
    if (mark) return mark;
    n->doubt = true;
    weir_scratch_fail(c->scratch,
                      "'%.*s' is ambiguous%s: it is %.*s with --decimal-mark point, and %.*s with "
                      "--decimal-mark comma. Add one of those",
                      WEIR_EXCERPT(c->text), cause, (int)readings[0].size, readings[0].text,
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
    if (!mark && fits != BOTH) {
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
    if (n->surveying || n->is_live) return false;
    bool may_be_grouped = c->text.size >= 5 && c->text.size <= sizeof "-123.456" - 1 &&
                          c->text.data[c->text.size - 4] == '.' && *c->text.data != '0';
    if (!may_be_grouped) return shown(c->notes->evidence.marks) & WEIR_DECIMAL_POINT;
    return n->presumed && n->favours_point && !(shown(n->file.marks) & WEIR_DECIMAL_COMMA) &&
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
    if (weir_looks_like_seconds(number))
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

static bool doubt_both_orders(const cell *c) {
    const weir_witnesses *pair = c->notation->file.orders;
    c->notation->doubt = true;
    return weir_scratch_fail(c->scratch,
                             "the file has dates in both orders ('%s' on line %" PRId64
                             ", '%s' on line %" PRId64 "). Add --date-order dmy or --date-order "
                             "mdy, which rejects rows in the other order",
                             pair[0].text, pair[0].line, pair[1].text, pair[1].line);
}

/* A two-digit year may come first, so no day above 12 can settle such a date. */
static bool parse_unordered_date(const cell *c, const weir_moment readings[3], unsigned fits) {
    weir_notation *n = c->notation;
    bool short_year = readings[0].short_year;
    unsigned order = fits == WEIR_DAY_FIRST || fits == WEIR_MONTH_FIRST ? fits : 0;
    if (order && !short_year) add_witness(c, &n->file.orders[order - 1]);
    n->uses_order = n->uses_order || !c->notes->is_unused;
    if (shown(n->file.orders) == BOTH && n->uses_order && !n->surveying)
        return doubt_both_orders(c);
    if (fits == BOTH && readings[0].days == readings[1].days) order = WEIR_DAY_FIRST;
    if (!order && (n->surveying || c->notes->is_unused)) order = fits & -fits;
    if (!order && !short_year && (n->surveyed || n->is_live)) order = shown(n->file.orders);
    if (order) return set_moment(c, &readings[order >> 1]);
    n->doubt = true;
    return weir_scratch_fail(
        c->scratch,
        "the date '%.*s' is ambiguous: %s. Add --date-order dmy for day first, "
        "or --date-order mdy for month first%s",
        WEIR_EXCERPT(c->text),
        short_year ? "its year has two digits" : "no day above 12 shows which comes first",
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
