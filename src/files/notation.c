#include "files/notation.h"

#include "format/convert.h"

#include <inttypes.h>
#include <stdio.h>

enum { NUMBERS_PER_EXAMPLE = 20 };

typedef struct raw_value {
    weir_notation *notation;
    weir_column_notes *notes;
    const weir_field *field;
    weir_bytes text;
    bool loose;
    weir_scratch *scratch;
    weir_value *out;
} raw_value;

/* `mark` and `order` are what the file has shown, or 0. */
static bool read_as(const raw_value *c, unsigned mark, unsigned order) {
    weir_conventions conventions = c->notation->dialect.conventions;
    if (mark) conventions.decimal_mark = (int)mark;
    if (order) conventions.date_order = (int)order;
    conventions.is_unused = c->notes->is_unused;
    return weir_value_read(c->scratch, c->field->type, c->text, c->loose, &conventions, c->out);
}

/* ---- Evidence ---- */

enum { BOTH = 3 };

static unsigned shown(const weir_examples pair[2]) {
    return (pair[0].count > 0 ? 1U : 0U) | (pair[1].count > 0 ? 2U : 0U);
}

static void add_example(const raw_value *c, weir_examples *examples) {
    if (c->notation->prescanned || examples->count++ > 0) return;
    examples->line = c->notation->line;
    weir_bytes start = c->text;
    if (start.size >= sizeof examples->text) start.size = sizeof examples->text - 1;
    memcpy(examples->text, start.data, weir_utf8_prefix(start));
}

void weir_notation_start_prescan(weir_notation *notation) {
    notation->prescanning = true;
    notation->file = (weir_evidence){0};
    for (size_t i = 0; i < notation->type->field_count; i++)
        notation->columns[i].evidence = (weir_evidence){0};
}

bool weir_notation_end_prescan(weir_notation *notation) {
    notation->prescanning = false;
    notation->prescanned = true;
    return notation->presumed && shown(notation->file.marks) & WEIR_DECIMAL_COMMA;
}

/* ---- Numbers ---- */

static const char *mark_name(unsigned mark) {
    return mark == WEIR_DECIMAL_POINT ? "point" : "comma";
}

static bool note_mark(const raw_value *c, unsigned mark) {
    weir_notation *n = c->notation;
    add_example(c, &c->notes->evidence.marks[mark - 1]);
    add_example(c, &n->file.marks[mark - 1]);
    if (!(n->presumed & ~mark) || n->prescanning || n->prescanned) return true;
    n->doubt = true;
    return weir_scratch_fail(c->scratch,
                             "'%.*s' has a decimal %s, but earlier numbers with two readings were "
                             "read with a decimal %s. Add --decimal-mark comma or --decimal-mark "
                             "point",
                             WEIR_EXCERPT(c->text), mark_name(mark), mark_name(mark ^ BOTH));
}

/* Returns the decimal mark that the evidence shows. The column's own evidence decides if the file
 * has both marks. If there is too little, it returns 0 and writes why to `cause`: one stray value
 * must not decide how a column is read, least of all against what the delimiter suggests.
 * `grouping` is the decimal mark under which this value would have no fraction. */
static unsigned weigh_marks(const raw_value *c, unsigned grouping, char *cause, size_t cause_size) {
    const weir_notation *n = c->notation;
    const weir_evidence *own = &c->notes->evidence;
    bool has_marks = shown(n->file.marks) != 0;
    const weir_examples *column = has_marks ? own->marks : own->marks_if_whole;
    const weir_examples *file = has_marks ? n->file.marks : n->file.marks_if_whole;
    const weir_examples *pair = shown(file) == BOTH && shown(column) ? column : file;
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
    const weir_examples *examples = &pair[mark - 1];
    int64_t reach = examples->count * (overturns ? 1 : NUMBERS_PER_EXAMPLE);
    if (reach >= own->ambiguous_numbers && (mark == usual || examples->count > 1)) return mark;
    (void)snprintf(cause, cause_size,
                   ", as too few values show a decimal %s (%" PRId64 ", from '%s' on line %" PRId64
                   ")",
                   mark_name(mark), examples->count, examples->text, examples->line);
    return 0;
}

/* Chooses between two readings, of which the first has a decimal point. If it cannot, it sets
 * `doubt` and returns 0. */
static unsigned choose_mark(const raw_value *c, const weir_plain_number readings[2]) {
    weir_notation *n = c->notation;
    weir_evidence *own = &c->notes->evidence;
    bool is_whole = c->field->type->kind <= WEIR_TYPE_BIGINT;
    bool has_point = memchr(c->text.data, '.', c->text.size) != NULL;
    bool is_usual = has_point && n->favours_point;
    unsigned grouping = has_point ? WEIR_DECIMAL_COMMA : WEIR_DECIMAL_POINT;
    own->ambiguous_numbers += !n->prescanned;
    if (is_whole && !is_usual &&
        !memmem(c->text.data, c->text.size, has_point ? ".000" : ",000", 4)) {
        add_example(c, &own->marks_if_whole[grouping - 1]);
        add_example(c, &n->file.marks_if_whole[grouping - 1]);
    }
    if (n->prescanning || (c->notes->is_unused && !is_whole)) return grouping ^ BOTH;
    if (c->notes->is_unused) return grouping;
    bool presumes =
        is_usual && n->may_presume && !is_whole && !(shown(n->file.marks) & WEIR_DECIMAL_COMMA);
    char cause[160] = "";
    unsigned mark = 0;
    if (presumes || n->prescanned || n->is_live)
        mark = weigh_marks(c, grouping, cause, sizeof cause);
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

static bool parse_spelled_number(const raw_value *c) {
    weir_plain_number readings[2];
    unsigned fits = weir_spell_marks(c->text, readings);
    if (fits && fits != BOTH && !note_mark(c, fits)) return false;
    if (!weir_marks_disagree(fits, readings)) return read_as(c, 0, 0);
    unsigned mark = choose_mark(c, readings);
    return mark && read_as(c, mark, 0);
}

/* Whether a number with a point may be parsed directly, because it would add no evidence and needs
 * none. */
static bool is_routine(const raw_value *c) {
    const weir_notation *n = c->notation;
    if (n->prescanning || n->is_live) return false;
    bool may_be_grouped = c->text.size >= 5 && c->text.size <= sizeof "-123.456" - 1 &&
                          c->text.data[c->text.size - 4] == '.' && *c->text.data != '0';
    if (!may_be_grouped) return shown(c->notes->evidence.marks) & WEIR_DECIMAL_POINT;
    return n->presumed && n->favours_point && !(shown(n->file.marks) & WEIR_DECIMAL_COMMA) &&
           c->field->type->kind > WEIR_TYPE_BIGINT;
}

static bool parse_number(const raw_value *c) {
    if (!c->loose || c->notation->dialect.conventions.decimal_mark) return read_as(c, 0, 0);
    bool is_plain = !memchr(c->text.data, '.', c->text.size) || is_routine(c);
    return (is_plain && weir_parse_number(c->field->type, c->text, c->out)) ||
           parse_spelled_number(c);
}

/* ---- Dates and times ---- */

static bool doubt_both_orders(const raw_value *c) {
    const weir_examples *pair = c->notation->file.orders;
    c->notation->doubt = true;
    return weir_scratch_fail(c->scratch,
                             "the file has dates in both orders ('%s' on line %" PRId64
                             ", '%s' on line %" PRId64 "). Add --date-order dmy or --date-order "
                             "mdy, which rejects rows in the other order",
                             pair[0].text, pair[0].line, pair[1].text, pair[1].line);
}

/* A two-digit year may come first, so no day above 12 can settle such a date. */
static bool parse_unordered_date(const raw_value *c, const weir_moment readings[3], unsigned fits) {
    weir_notation *n = c->notation;
    bool short_year = readings[0].short_year;
    unsigned order = fits == WEIR_DAY_FIRST || fits == WEIR_MONTH_FIRST ? fits : 0;
    if (order && !short_year) add_example(c, &n->file.orders[order - 1]);
    n->uses_order = n->uses_order || !c->notes->is_unused;
    if (shown(n->file.orders) == BOTH && n->uses_order && !n->prescanning)
        return doubt_both_orders(c);
    order = weir_sole_order(fits, readings);
    if (!order && (n->prescanning || c->notes->is_unused)) order = fits & -fits;
    if (!order && !short_year && (n->prescanned || n->is_live)) order = shown(n->file.orders);
    if (order) return read_as(c, 0, order);
    n->doubt = true;
    return weir_scratch_fail(
        c->scratch,
        "the date '%.*s' is ambiguous: %s. Add --date-order dmy for day first, "
        "or --date-order mdy for month first%s",
        WEIR_EXCERPT(c->text),
        short_year ? "its year has two digits" : "no day above 12 shows which comes first",
        short_year ? ", or ymd" : "");
}

static bool may_be_serial_date(const raw_value *c, int64_t number) {
    return c->loose && c->field->type->kind == WEIR_TYPE_DATE && !c->notes->is_unused &&
           !c->notation->dialect.conventions.epoch && weir_looks_like_serial_date(number);
}

static bool parse_moment(const raw_value *c) {
    bool is_date = c->field->type->kind == WEIR_TYPE_DATE;
    if ((is_date ? weir_parse_date : weir_parse_timestamp)(c->text, &c->out->integer)) return true;
    weir_value number;
    if (weir_parse_number(weir_type_of(WEIR_TYPE_BIGINT), c->text, &number)) {
        if (!may_be_serial_date(c, number.integer)) return read_as(c, 0, 0);
        c->notation->doubt = true;
        return weir_scratch_fail(c->scratch,
                                 "%" PRId64 " looks like a spreadsheet's serial date. Add --epoch "
                                 "spreadsheet if it is, or --epoch millis for days since 1970",
                                 number.integer);
    }
    weir_moment readings[3];
    if (c->notation->dialect.conventions.date_order) return read_as(c, 0, 0);
    weir_spell_moment(c->text, WEIR_DAY_FIRST, &readings[0]);
    unsigned fits = readings[0].needs_order ? weir_spell_orders(c->text, readings) : 0;
    return fits ? parse_unordered_date(c, readings, fits) : read_as(c, 0, 0);
}

bool weir_notation_parse(void *user, size_t column, weir_bytes text, bool loose,
                         weir_scratch *scratch, weir_value *out) {
    weir_notation *n = user;
    const weir_field *field = &n->type->fields[column];
    int32_t kind = field->type->kind;
    *out = weir_integer_value(0);
    /* Most values are plain integers, which read the same under every convention. */
    if ((kind == WEIR_TYPE_INT || kind == WEIR_TYPE_BIGINT) &&
        weir_parse_integer(text, &out->integer) && weir_integer_fits(kind, out->integer))
        return true;
    if (kind == WEIR_TYPE_TIMESTAMP && !n->dialect.conventions.epoch && text.size == 13 &&
        weir_parse_integer(text, &out->integer) && weir_is_ordinary_time(out->integer))
        return true;
    raw_value c = {n, &n->columns[column], field, weir_strip(text), loose, scratch, out};
    if (c.text.size == 0) return read_as(&c, 0, 0);
    if (weir_kind_is_number(kind)) return parse_number(&c);
    if (kind == WEIR_TYPE_TIMESTAMP || kind == WEIR_TYPE_DATE) return parse_moment(&c);
    return read_as(&c, 0, 0);
}
