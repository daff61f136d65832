/* Memory and error handling for the parser and the planner. Everything that they allocate lies in
 * pools, so nothing needs cleaning up after an error. The first error, even a lack of memory,
 * therefore jumps to `failed` with longjmp, and their functions never return one. */
#ifndef WEIR_SQL_CONTEXT_H
#define WEIR_SQL_CONTEXT_H
#include "format/value.h"
#include "sql/diagnostics.h"

#include <setjmp.h>

enum {
    WEIR_SQL_MAX_SCRIPT_SIZE = 16 << 20,
    WEIR_SQL_MAX_PLAN_SIZE = 256 << 20,
    WEIR_SQL_MAX_TOKENS = 100000, /* in a statement */
    WEIR_SQL_MAX_COLUMNS = 4096,  /* in a row, counting the fields of nested types */
    WEIR_SQL_MAX_KEYS = 64,       /* expressions in GROUP BY or PARTITION BY */
    WEIR_SQL_MAX_JOINED = 64,     /* sources of a query */
    WEIR_SQL_MAX_DEFINITIONS = 1000
};

typedef struct weir_sql_context {
    weir_pool *pool;
    weir_diag diag;
    weir_scratch scratch;
    jmp_buf failed;
} weir_sql_context;

/* Jumps with the error in `diag`; if there is none, memory has run out. */
_Noreturn void weir_stop(weir_sql_context *cx);
/* `help` may be NULL. */
_Noreturn void weir_refuse(weir_sql_context *cx, weir_span at, const char *help, const char *format,
                           ...) WEIR_PRINTF(4);
/* The same for a name that is not known. `help` is for when no name was near. */
_Noreturn void weir_refuse_name(weir_sql_context *cx, weir_span at, const weir_nearest *nearest,
                                const char *help, const char *format, ...) WEIR_PRINTF(5);

/* Stops if `made` is NULL. */
const void *weir_must(weir_sql_context *cx, const void *made);
void *weir_zeroed(weir_sql_context *cx, size_t count, size_t size);
#define WEIR_NEW(cx, type, count) ((type *)weir_zeroed(cx, count, sizeof(type)))

/* `items` with room for one more. Only for arrays that have always grown this way. */
void *weir_grown(weir_sql_context *cx, void *items, size_t count, size_t size);
/* Adds `item`, which must not itself add to the same array. */
#define WEIR_APPEND(cx, type, items, count, item)                                                  \
    do {                                                                                           \
        (items) = weir_grown(cx, (void *)(items), count, sizeof(type));                            \
        (items)[count] = (item);                                                                   \
        (count)++;                                                                                 \
    } while (0)

const char *weir_sql_format(weir_sql_context *cx, const char *format, ...) WEIR_PRINTF(2);
/* Moves text from `cx->scratch` to the pool. */
const char *weir_keep_text(weir_sql_context *cx, const weir_text *text);
/* Adds `item` to a list for a message, which may start as NULL and is cut short once long. */
const char *weir_list_add(weir_sql_context *cx, const char *list, const char *joint,
                          const char *item);

/* Refuses a type that is too deep or too wide, and returns any other. */
const weir_type *weir_checked_type(weir_sql_context *cx, const weir_type *type, weir_span at);

static inline bool weir_same(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}
#endif
