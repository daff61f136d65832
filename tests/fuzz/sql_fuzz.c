/* The SQL front end. Any script is refused with a place, or gives a topology that the core accepts
 * and that keeps its ledger balanced on a few records. */
#include "format/row.h"
#include "sql/rows.h"

#include <stdio.h>
#include <stdlib.h>
#include <weir/driver.h>
#include <weir/sql.h>

static void require(bool holds, const weir_error *error) {
    if (holds) return;
    (void)fprintf(stderr, "%s\n", error ? weir_error_message(error) : "a check failed");
    abort();
}

static weir_value sample(const weir_type *type, int64_t number) {
    if (number == 2 || weir_kind_is_nested(type->kind)) return weir_null_value();
    if (weir_kind_is_variable(type->kind)) return weir_bytes_value(weir_bytes_text("1"));
    if (type->kind == WEIR_TYPE_DECIMAL) return weir_decimal_value(1);
    return type->kind == WEIR_TYPE_DOUBLE ? weir_real_value(1) : weir_integer_value(1);
}

/* Pushes a row, another, one that is all null, and a delete. */
static void feed(weir_driver *driver, const weir_sql_relation *source) {
    weir_sql_converter *converter = weir_sql_converter_new(source);
    weir_value *values = calloc(source->column_count, sizeof *values);
    require(converter && values, NULL);
    for (int64_t number = 0; number < 4; number++) {
        for (size_t i = 0; i < source->column_count; i++)
            values[i] = sample(source->columns[i]->type, number);
        weir_record record = {.struct_size = sizeof record,
                              .timestamp_ms = number,
                              .offset = -1,
                              .window_end_ms = source->window_ms,
                              .flags = source->window ? WEIR_RECORD_WINDOWED : 0};
        weir_error *error = NULL;
        if (weir_sql_from_values(converter, values, number == 3, &record) == WEIR_OK)
            require(weir_driver_push(driver, &record, 1, &error) == WEIR_OK, error);
    }
    free(values);
    weir_sql_converter_free(converter);
}

static weir_status ignore(void *user, const weir_event *event) {
    (void)user;
    (void)event;
    return WEIR_OK;
}

static void run(weir_sql *sql) {
    weir_error *error = NULL;
    weir_driver *driver = NULL;
    weir_builder *builder = weir_builder_new();
    require(weir_sql_build(sql, builder, NULL, &error) == WEIR_OK, error);
    require(weir_driver_new(builder, WEIR_OPTIONS(driver, .on_trace = ignore), &driver, &error) ==
                WEIR_OK,
            error);
    for (size_t i = 0; weir_sql_source(sql, i); i++) feed(driver, weir_sql_source(sql, i));
    require(weir_driver_finish(driver, &error) == WEIR_OK, error);
    require(weir_driver_audit(driver, &error) == WEIR_OK, error);
    weir_driver_free(driver);
    weir_builder_free(builder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const defines[] = {"N=1", "NAME=s", NULL};
    weir_sql *sql = NULL;
    weir_error *error = NULL;
    weir_status status = weir_sql_new(
        (const char *)data, size,
        WEIR_OPTIONS(sql, .defines = defines, .rows = (int64_t)(size % 2)), &sql, &error);
    if (status != WEIR_OK)
        require(status == WEIR_INVALID && strncmp(weir_error_message(error), "sql:", 4) == 0,
                error);
    if (weir_sql_result(sql, 0)) run(sql);
    weir_error_free(error);
    weir_sql_free(sql);
    return 0;
}
