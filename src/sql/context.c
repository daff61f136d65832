#include "sql/context.h"

#include <stdarg.h>
#include <stdio.h>

_Noreturn void weir_stop(weir_sql_context *cx) {
    weir_diag_no_memory(&cx->diag);
    longjmp(cx->failed, 1);
}

static void record_error(weir_sql_context *cx, weir_span at, const char *format,
                         va_list arguments) {
    char message[1024];
    (void)vsnprintf(message, sizeof message, format, arguments);
    weir_diag_error(&cx->diag, at, "%s", message);
}

_Noreturn void weir_refuse(weir_sql_context *cx, weir_span at, const char *help, const char *format,
                           ...) {
    va_list arguments;
    va_start(arguments, format);
    record_error(cx, at, format, arguments);
    va_end(arguments);
    if (help) weir_diag_help(&cx->diag, "%s", help);
    weir_stop(cx);
}

_Noreturn void weir_refuse_name(weir_sql_context *cx, weir_span at, const weir_nearest *nearest,
                                const char *help, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    record_error(cx, at, format, arguments);
    va_end(arguments);
    weir_diag_suggest(&cx->diag, nearest);
    if (help && !nearest->best) weir_diag_help(&cx->diag, "%s", help);
    weir_stop(cx);
}

const void *weir_must(weir_sql_context *cx, const void *made) {
    if (!made) weir_stop(cx);
    return made;
}

void *weir_zeroed(weir_sql_context *cx, size_t count, size_t size) {
    if (cx->pool->held > WEIR_SQL_MAX_PLAN_SIZE)
        weir_refuse(cx, (weir_span){0}, "put many rows in a file, not in INSERT statements",
                    "the script is too large: planning it takes over %d MiB",
                    WEIR_SQL_MAX_PLAN_SIZE >> 20);
    void *items = weir_pool_array(cx->pool, count ? count : 1, size);
    if (!items) weir_stop(cx);
    return items;
}

void *weir_grown(weir_sql_context *cx, void *items, size_t count, size_t size) {
    if (count & (count - 1)) return items; /* capacities are powers of two */
    void *larger = weir_zeroed(cx, count * 2, size);
    if (count) memcpy(larger, items, count * size);
    return larger;
}

const char *weir_sql_format(weir_sql_context *cx, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (size < 0) weir_stop(cx);
    char *text = WEIR_NEW(cx, char, (size_t)size + 1);
    va_start(arguments, format);
    (void)vsnprintf(text, (size_t)size + 1, format, arguments);
    va_end(arguments);
    return text;
}

const char *weir_keep_text(weir_sql_context *cx, const weir_text *text) {
    if (text->failed) weir_stop(cx);
    weir_bytes bytes = weir_text_bytes(text);
    return weir_must(cx, weir_pool_text(cx->pool, bytes.data, bytes.size));
}

const char *weir_list_add(weir_sql_context *cx, const char *list, const char *joint,
                          const char *item) {
    enum { LONG_LIST = 300 };
    if (!list) return item;
    size_t size = strlen(list);
    if (size < LONG_LIST) return weir_sql_format(cx, "%s%s%s", list, joint, item);
    return weir_same(list + size - 3, "...") ? list : weir_sql_format(cx, "%s, ...", list);
}

/* Types share their parts, so counting must stop early or it could take exponential time. */
static bool fits_within(const weir_type *type, size_t *budget) {
    if (type->key && !fits_within(type->key, budget)) return false;
    if (type->item && !fits_within(type->item, budget)) return false;
    size_t parts = type->field_count + (type->key != NULL);
    if (parts > *budget) return false;
    *budget -= parts;
    for (size_t i = 0; i < type->field_count; i++)
        if (!fits_within(type->fields[i].type, budget)) return false;
    return true;
}

const weir_type *weir_checked_type(weir_sql_context *cx, const weir_type *type, weir_span at) {
    if (!type) weir_stop(cx);
    if (type->depth > WEIR_TYPE_DEPTH_LIMIT)
        weir_refuse(cx, at, NULL, "types may be nested at most %d deep", WEIR_TYPE_DEPTH_LIMIT);
    size_t budget = WEIR_SQL_MAX_COLUMNS;
    if (!fits_within(type, &budget))
        weir_refuse(cx, at, NULL, "a row may have at most %d columns and nested fields",
                    WEIR_SQL_MAX_COLUMNS);
    return type;
}
