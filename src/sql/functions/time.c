/* The scalar functions on dates and times, such as TIMESTAMPADD, FORMAT_DATE and CONVERT_TZ. */
#include "base/clocks.h"
#include "format/pattern.h"
#include "sql/functions/function.h"

static bool give_time(const weir_call *call, weir_decimal number, weir_value *out) {
    *out = weir_integer_value((int64_t)number);
    return (out->integer == number && weir_integer_fits(call->expr->type->kind, out->integer)) ||
           weir_scratch_reject(call->scratch, "the result is out of range");
}

static bool relabel(const weir_call *call, weir_value *out) {
    return weir_give(out, call->args[0]);
}

/* The variant is the milliseconds in one of the result's units. */
static bool now(const weir_call *call, weir_value *out) {
    return give_time(call, weir_wall_clock_ms() / call->variant, out);
}

static bool shift(const weir_call *call, weir_value *out) {
    int32_t kind = call->expr->type->kind;
    weir_decimal by = (weir_decimal)call->args[0].integer * call->args[1].integer * call->variant;
    weir_decimal moved = call->args[2].integer + (kind == WEIR_TYPE_DATE ? by / WEIR_DAY_MS : by);
    if (kind == WEIR_TYPE_TIME)
        moved = weir_floor_remainder((int64_t)(moved % WEIR_DAY_MS), WEIR_DAY_MS);
    return give_time(call, moved, out);
}

static bool convert_zone(const weir_call *call, weir_value *out) {
    weir_zone from;
    weir_zone to;
    if (!weir_zone_find(call->scratch, call->args[1].bytes, &from) ||
        !weir_zone_find(call->scratch, call->args[2].bytes, &to))
        return false;
    weir_decimal local_ms = call->args[0].integer;
    return give_time(call, local_ms - weir_zone_local_offset(&from, (int64_t)local_ms) * 1000LL,
                     out) &&
           give_time(call,
                     (weir_decimal)out->integer + weir_zone_offset(&to, out->integer) * 1000LL,
                     out);
}

/* The pattern and the zone of a call that prints or parses a value of the kind in its variant. */
static const weir_pattern *pattern_of(const weir_call *call, weir_zone *zone) {
    *zone = (weir_zone){.prefix = "GMT"};
    if (call->count > 2 && !weir_zone_find(call->scratch, call->args[2].bytes, zone)) return NULL;
    weir_memo *memo = weir_eval_memo(call->eval, call->expr, call->args[1].bytes);
    if (!memo || memo->made) return memo ? memo->made : NULL;
    const weir_pattern *pattern =
        weir_pattern_compile(&memo->pool, call->args[1].bytes, call->scratch);
    if (!pattern) return NULL;
    bool prints_date =
        call->variant == WEIR_TYPE_DATE && call->expr->type->kind == WEIR_TYPE_STRING;
    if (prints_date ? weir_pattern_has_time(pattern)
                    : call->variant == WEIR_TYPE_TIME && weir_pattern_has_date(pattern)) {
        weir_scratch_fail(call->scratch, "the pattern has a field that a %s lacks",
                          weir_kind_name(call->variant));
        return NULL;
    }
    return memo->made = (void *)pattern;
}

static bool print(const weir_call *call, weir_value *out) {
    weir_zone zone;
    const weir_pattern *pattern = pattern_of(call, &zone);
    if (!pattern) return false;
    weir_text text = weir_text_on(call->scratch);
    int64_t unit_ms = call->variant == WEIR_TYPE_DATE ? WEIR_DAY_MS : 1;
    weir_pattern_print(pattern, call->args[0].integer * unit_ms, &zone, &text);
    return weir_give_text(out, &text);
}

static bool parse(const weir_call *call, weir_value *out) {
    weir_zone zone;
    const weir_pattern *pattern = pattern_of(call, &zone);
    weir_bytes text = call->args[0].bytes;
    int64_t time_ms = 0;
    if (!pattern || !(call->variant == WEIR_TYPE_DATE
                          ? weir_pattern_parse_loosely(pattern, text, call->scratch, &time_ms)
                          : weir_pattern_parse(pattern, text, &zone, call->scratch, &time_ms)))
        return false;
    if (call->variant == WEIR_TYPE_TIMESTAMP) return give_time(call, time_ms, out);
    int64_t of_day_ms = weir_floor_remainder(time_ms, WEIR_DAY_MS);
    if (call->variant == WEIR_TYPE_TIME) return give_time(call, of_day_ms, out);
    if (of_day_ms) return weir_scratch_fail(call->scratch, "the text has a time of day");
    return give_time(call, time_ms / WEIR_DAY_MS, out);
}

static bool is_pattern(weir_scratch *scratch, weir_bytes text) {
    return weir_pattern_compile(&scratch->pool, text, scratch) != NULL;
}

static bool is_zone(weir_scratch *scratch, weir_bytes name) {
    return weir_zone_find(scratch, name, &(weir_zone){0});
}

/* The second argument is a pattern, except in CONVERT_TZ; a third is a zone. */
static bool bind_names(weir_compiler *compiler, weir_expr *node, const weir_expr *const *given) {
    bool has_pattern = ((const weir_function *)node->data)->call != convert_zone;
    for (size_t i = 1; i < node->count; i++)
        if (!weir_node_check_constant(compiler, given[i],
                                      i == 1 && has_pattern ? is_pattern : is_zone))
            return false;
    return true;
}

#define ON(kind) .variant = WEIR_TYPE_##kind, .bind = bind_names

const weir_function weir_time_functions[] = {
    {"CONVERT_TZ", "TIMESTAMP time, STRING from_zone, STRING to_zone", "TIMESTAMP", convert_zone,
     .bind = bind_names,
     .summary = "What clocks in one zone show when those in the other show `time`."},
    {"DATEADD", "UNIT unit, BIGINT count, DATE date", "DATE", shift, .variant = 1,
     .summary = "Later by the whole days in so many units."},
    {"DATESUB", "UNIT unit, BIGINT count, DATE date", "DATE", shift, .variant = -1,
     .summary = "Earlier by the whole days in so many units."},
    {"FORMAT_DATE", "DATE date, STRING pattern", "STRING", print, ON(DATE),
     .summary = "The date in a pattern such as `'dd MMM yyyy'`."},
    {"FORMAT_TIME", "TIME time, STRING pattern", "STRING", print, ON(TIME),
     .summary = "The time in a pattern such as `'HH:mm'`."},
    {"FORMAT_TIMESTAMP", "TIMESTAMP time, STRING pattern", "STRING", print, ON(TIMESTAMP),
     .summary = "The instant in a pattern, as it reads in `zone` or in UTC."},
    {"FORMAT_TIMESTAMP", "TIMESTAMP time, STRING pattern, STRING zone", "STRING", print,
     ON(TIMESTAMP)},
    {"FROM_DAYS", "INTEGER days", "DATE", relabel,
     .summary = "The date so many days after 1970-01-01."},
    {"FROM_UNIXTIME", "BIGINT milliseconds", "TIMESTAMP", relabel,
     .summary = "The instant so many milliseconds after the start of 1970."},
    {"PARSE_DATE", "STRING text, STRING pattern", "DATE", parse, ON(DATE),
     .summary = "Reads a date. Numbers may have any width, and text after the pattern is ignored."},
    {"PARSE_TIME", "STRING text, STRING pattern", "TIME", parse, ON(TIME),
     .summary = "Reads a time of day."},
    {"PARSE_TIMESTAMP", "STRING text, STRING pattern", "TIMESTAMP", parse, ON(TIMESTAMP),
     .summary = "Reads an instant, in the zone that the text names, or else in `zone` or in UTC."},
    {"PARSE_TIMESTAMP", "STRING text, STRING pattern, STRING zone", "TIMESTAMP", parse,
     ON(TIMESTAMP)},
    {"TIMEADD", "UNIT unit, BIGINT count, TIME time", "TIME", shift, .variant = 1,
     .summary = "Later by so many units, around the clock."},
    {"TIMESUB", "UNIT unit, BIGINT count, TIME time", "TIME", shift, .variant = -1,
     .summary = "Earlier by so many units, around the clock."},
    {"TIMESTAMPADD", "UNIT unit, BIGINT count, TIMESTAMP time", "TIMESTAMP", shift, .variant = 1,
     .summary = "Later by so many units."},
    {"TIMESTAMPSUB", "UNIT unit, BIGINT count, TIMESTAMP time", "TIMESTAMP", shift, .variant = -1,
     .summary = "Earlier by so many units."},
    {"UNIX_DATE", "", "INTEGER", now, .variant = WEIR_DAY_MS, .varies = true,
     .summary = "The days from 1970-01-01 to `date`, or to today."},
    {"UNIX_DATE", "DATE date", "INTEGER", .call = relabel},
    {"UNIX_TIMESTAMP", "", "BIGINT", now, .variant = 1, .varies = true,
     .summary = "The milliseconds from the start of 1970 to `time`, or to now."},
    {"UNIX_TIMESTAMP", "TIMESTAMP time", "BIGINT", .call = relabel},
    {0}};
