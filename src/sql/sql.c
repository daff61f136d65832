/* The public functions that make, describe and free a plan. A script goes through this room in
 * order: syntax/ parses each statement, plan/ turns it into steps, and eval/ compiles their
 * expressions. build.c then adds the steps to a builder, with the callbacks in run/ to handle
 * records. */
#include "sql/functions/function.h"
#include "sql/options.h"
#include "sql/plan/planner.h"
#include "sql/rows.h"
#include "sql/run/executor.h"

#include <stdlib.h>

static void take_script(weir_planner *p, const char *text, size_t size) {
    const char *name = weir_sql_format(p->cx, "%s", p->options.name ? p->options.name : "sql");
    if (size > WEIR_SQL_MAX_SCRIPT_SIZE)
        weir_refuse(p->cx, (weir_span){0}, NULL, "%s: error: a script may be at most %d MiB", name,
                    WEIR_SQL_MAX_SCRIPT_SIZE >> 20);
    size_t mark = size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    size -= mark;
    p->sql->script =
        (weir_script){name, weir_must(p->cx, weir_pool_text(p->cx->pool, text + mark, size)), size};
}

static void plan(weir_planner *p, const char *text, size_t size) {
    if (setjmp(p->context.failed)) return;
    take_script(p, text, size);
    weir_plan_script(p);
}

weir_status weir_sql_new(const char *text, size_t size, const weir_sql_options *options,
                         weir_sql **sql, weir_error **error) {
    if (sql) *sql = NULL;
    if (!sql || (!text && size))
        return weir_error_set(error, WEIR_INVALID, NULL,
                              "weir_sql_new needs a script, and a place for the plan");
    weir_planner p = {.cx = &p.context};
    weir_status status = weir_sql_read_options(options, &p.options, sizeof p.options,
                                               WEIR_FIRST_SQL_OPTIONS_SIZE, error);
    if (status != WEIR_OK) return status;
    p.sql = calloc(1, sizeof *p.sql);
    if (!p.sql) return weir_error_set(error, WEIR_NO_MEMORY, NULL, "out of memory");
    atomic_init(&p.sql->references, 1);
    p.sql->functions = weir_sql_functions_keep(p.options.functions);
    p.sql->rows = p.options.rows != 0;
    p.context.pool = &p.sql->pool;
    plan(&p, text ? text : "", size);

    weir_diag *diag = &p.context.diag;
    status = diag->status;
    for (size_t i = 0; i < diag->warning_count && p.options.on_log; i++)
        p.options.on_log(p.options.user, WEIR_LOG_WARNING, "sql", diag->warnings[i]);
    if (status == WEIR_OK) {
        *sql = p.sql;
    } else {
        weir_error_set(error, status, NULL, diag->error ? diag->error : "out of memory");
        weir_sql_free(p.sql);
    }
    weir_diag_release(diag);
    weir_pool_release(&p.context.scratch.pool);
    return status;
}

void weir_sql_free(weir_sql *sql) {
    if (!sql || atomic_fetch_sub(&sql->references, 1) > 1) return;
    for (size_t i = 0; i < sql->step_count; i++) weir_executor_close(NULL, sql->steps[i]->spare);
    weir_pool_release(&sql->pool);
    weir_sql_functions_free(sql->functions);
    free(sql);
}

const weir_sql_relation *weir_sql_source(const weir_sql *sql, size_t index) {
    return sql && index < sql->source_count ? &sql->sources[index]->info : NULL;
}

const weir_sql_relation *weir_sql_result(const weir_sql *sql, size_t index) {
    return sql && index < sql->result_count ? &sql->results[index]->info : NULL;
}

const weir_sql_insert *weir_sql_inserted(const weir_sql *sql, size_t index) {
    return sql && index < sql->insert_count ? &sql->inserts[index].info : NULL;
}

const weir_bytes *weir_sql_insert_row(const weir_sql_insert *insert) {
    return &((const weir_insert *)insert)->row;
}
