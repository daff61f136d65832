/* Implements weir_sql_viewer, which lets a state query speak SQL. It encodes a key from text. It
 * also shows a stored row as the table's query would, by running the filters and projections that
 * follow the store. */
#include "format/convert.h"
#include "format/json.h"
#include "format/names.h"
#include "sql/run/executor.h"
#include "sql/run/wire.h"

#include <stdlib.h>

struct weir_sql_viewer {
    weir_plan_step *store, *shown;
    weir_codec *key_reader, *key_writer;
    weir_scratch scratch;
    weir_buf *rows[2]; /* each step reads one and writes the other */
    size_t executor_count;
    void *executors[]; /* of the steps after the store, last first */
};

static bool is_row_by_row(const weir_plan_step *step) {
    return (step->action == WEIR_DO_FILTER || step->action == WEIR_DO_MAP) &&
           step->shape.is_table && !step->stored;
}

/* The nearest step, from `step` upstream, that does more than hand records on. */
static weir_plan_step *working(weir_plan_step *step) {
    while (step->action == WEIR_DO_READ || step->action == WEIR_DO_TO_STREAM)
        step = step->action == WEIR_DO_READ ? step->relation->flow : step->parents[0];
    return step;
}

static weir_plan_step *find_result(const weir_sql *sql, const char *name) {
    for (size_t i = 0; i < sql->result_count; i++) {
        const weir_relation *result = sql->results[i];
        if (result->info.is_table && strcmp(result->info.name, name) == 0)
            return working(result->sink->parents[0]);
    }
    return NULL;
}

static weir_plan_step *find_step(const weir_sql *sql, const char *name) {
    for (size_t i = 0; i < sql->step_count; i++) {
        weir_plan_step *step = sql->steps[i];
        if (step->action != WEIR_DO_SINK && step->name && strcmp(step->name, name) == 0)
            return step;
    }
    return NULL;
}

static bool open_parts(weir_sql_viewer *viewer) {
    weir_plan_step *step = viewer->shown;
    const weir_encoding *key = &step->shape.key;
    viewer->key_writer = weir_codec_new(key);
    viewer->key_reader = weir_codec_new(&(weir_encoding){
        .format = weir_format_find("JSON"), .columns = key->columns, .times = WEIR_TIMES_ISO});
    viewer->rows[0] = weir_buf_new();
    viewer->rows[1] = weir_buf_new();
    for (size_t i = 0; i < viewer->executor_count; i++, step = working(step->parents[0]))
        if (weir_executor_open(step, 0, &viewer->executors[i], NULL) != WEIR_OK) return false;
    return viewer->key_writer && viewer->key_reader && viewer->rows[0] && viewer->rows[1];
}

weir_status weir_sql_viewer_new(const weir_sql *sql, const char *name, weir_sql_viewer **viewer,
                                weir_error **error) {
    if (viewer) *viewer = NULL;
    if (!sql || !name || !viewer)
        return weir_error_set(
            error, WEIR_INVALID, NULL,
            "weir_sql_viewer_new needs a plan, a name, and a place for the viewer");
    weir_plan_step *shown = find_result(sql, name);
    weir_plan_step *store = shown;
    size_t count = 0;
    for (; store && is_row_by_row(store); count++) store = working(store->parents[0]);
    if (!store) store = shown = find_step(sql, name);
    if (!store || !store->name || !store->shape.is_table)
        return weir_error_set(error, WEIR_NOT_FOUND, name, "the plan stores no table of that name");

    weir_sql_viewer *made = calloc(1, sizeof *made + count * sizeof(void *));
    if (!made) return weir_error_set(error, WEIR_NO_MEMORY, NULL, NULL);
    made->store = store;
    made->shown = shown;
    made->executor_count = count;
    if (!open_parts(made)) {
        weir_sql_viewer_free(made);
        return weir_error_set(error, WEIR_NO_MEMORY, NULL, NULL);
    }
    *viewer = made;
    return WEIR_OK;
}

void weir_sql_viewer_free(weir_sql_viewer *viewer) {
    if (!viewer) return;
    for (size_t i = 0; i < viewer->executor_count; i++)
        weir_executor_close(NULL, viewer->executors[i]);
    weir_codec_free(viewer->key_reader);
    weir_codec_free(viewer->key_writer);
    weir_buf_free(viewer->rows[0]);
    weir_buf_free(viewer->rows[1]);
    weir_pool_release(&viewer->scratch.pool);
    free(viewer);
}

const char *weir_sql_viewer_store(const weir_sql_viewer *viewer) {
    return viewer ? viewer->store->name : NULL;
}

weir_status weir_sql_viewer_key(weir_sql_viewer *viewer, const weir_bytes *text, weir_buf *key) {
    if (!viewer || !text || !key) return WEIR_INVALID;
    const weir_type *columns = viewer->shown->shape.key.columns;
    weir_value only;
    weir_value *parts = &only;
    weir_scratch_reset(&viewer->scratch);
    if (columns->field_count == 1) {
        if (!weir_value_parse(&viewer->scratch, columns->fields[0].type, *text, &only))
            return weir_scratch_report(&viewer->scratch, key);
    } else if (!weir_codec_read(viewer->key_reader, *text, &parts)) {
        return weir_scratch_report(weir_codec_scratch(viewer->key_reader), key);
    }
    const weir_json *object =
        parts == &only ? NULL : weir_json_parse(&viewer->scratch, *text, NULL);
    if (viewer->scratch.status != WEIR_OK) return weir_scratch_report(&viewer->scratch, key);
    for (const weir_json *member = object ? object->first : NULL; member; member = member->next) {
        if (weir_type_match(columns, member->name, &(size_t){0})) continue;
        weir_scratch_fail(&viewer->scratch, "the key has no column %.*s",
                          WEIR_EXCERPT(member->name));
        return weir_scratch_report(&viewer->scratch, key);
    }
    weir_status status = weir_wire_write_key(viewer->key_writer, parts, columns->field_count, key);
    if (status == WEIR_OK && !weir_buf_data(key)) return weir_buf_fail(key, "no key is null");
    return status;
}

static weir_status apply(weir_executor *executor, weir_record *row, weir_buf *out) {
    weir_buf_clear(out);
    if (executor->step->action == WEIR_DO_FILTER) {
        int64_t is_kept = 0;
        weir_status status = weir_executor_keep(executor, row, &is_kept, out);
        return status == WEIR_OK && !is_kept ? WEIR_SKIP : status;
    }
    weir_status status = weir_executor_value(executor, row, out);
    row->value = weir_buf_bytes(out);
    return status == WEIR_OK && !row->value.data ? WEIR_SKIP : status;
}

weir_status weir_sql_viewer_row(weir_sql_viewer *viewer, const weir_record *row, weir_buf *key,
                                weir_buf *value) {
    if (!viewer || !row || !key || !value) return WEIR_INVALID;
    weir_record record = *row;
    for (size_t i = viewer->executor_count, written = 0; i-- > 0;) {
        weir_executor *executor = viewer->executors[i];
        weir_buf *out = viewer->rows[written % 2];
        weir_status status = apply(executor, &record, out);
        if (status == WEIR_FAILED) return weir_buf_fail(value, weir_buf_message(out));
        if (status != WEIR_OK) return status;
        written += executor->step->action == WEIR_DO_MAP;
    }
    weir_draft draft = {.struct_size = sizeof draft, .key = key, .value = value};
    return weir_executor_render(viewer->shown, &record, &draft);
}
