/* The public functions of weir_sql_converter, which convert between records and rows of one
 * weir_scalar per column. */
#include "format/convert.h"
#include "format/json.h"
#include "sql/run/wire.h"
#include "sql/scalar.h"

enum { FIRST_RECORD_SIZE = 128 };

static bool is_text(int32_t kind) {
    return kind == WEIR_TYPE_DECIMAL || weir_kind_is_nested(kind);
}

static bool read_scalar(weir_scratch *scratch, const weir_type *type, const weir_scalar *scalar,
                        weir_value *out) {
    int32_t kind = type->kind;
    weir_bytes bytes = scalar->bytes.data ? scalar->bytes : WEIR_EMPTY;
    if (scalar->is_null || kind == WEIR_TYPE_NULL)
        *out = weir_null_value();
    else if (is_text(kind) || kind == WEIR_TYPE_STRING)
        return weir_value_parse(scratch, type, bytes, out);
    else if (kind == WEIR_TYPE_BYTES)
        *out = weir_bytes_value(bytes);
    else if (kind == WEIR_TYPE_DOUBLE)
        *out = weir_real_value(scalar->real);
    else if (kind == WEIR_TYPE_BOOLEAN)
        *out = weir_integer_value(scalar->integer != 0);
    else if (weir_integer_fits(kind, scalar->integer))
        *out = weir_integer_value(scalar->integer);
    else
        return weir_scratch_fail(scratch, "the number is out of range for %s",
                                 weir_kind_name(kind));
    return true;
}

static bool write_scalar(weir_scratch *scratch, const weir_type *type, const weir_value *value,
                         weir_scalar *out) {
    if (value->is_null || !is_text(type->kind)) {
        *out = weir_scalar_of(type->kind, value);
        return true;
    }
    weir_text text = weir_text_on(scratch);
    weir_value_print(&text, type, value);
    *out = (weir_scalar){.bytes = weir_text_bytes(&text)};
    return !text.failed;
}

static weir_status report(const weir_scratch *cause, weir_error **error) {
    if (cause->status == WEIR_NO_MEMORY) return weir_error_set(error, WEIR_NO_MEMORY, NULL, NULL);
    return weir_error_set(error, WEIR_FAILED, NULL, cause->message);
}

static weir_status pass_on(const weir_sql_converter *converter, weir_status status,
                           weir_error **error) {
    if (status == WEIR_OK) return WEIR_OK;
    return weir_error_set(error, status, NULL,
                          status == WEIR_FAILED ? converter->scratch.message : NULL);
}

static weir_status check(const weir_sql_converter *converter, const weir_record *record,
                         const void *row, weir_error **error) {
    if (converter && row && record && record->struct_size >= FIRST_RECORD_SIZE) return WEIR_OK;
    weir_error_set(error, WEIR_INVALID, NULL,
                   "a conversion needs a converter, a row, and a record with its struct_size");
    return WEIR_INVALID;
}

weir_status weir_sql_converter_to_record(weir_sql_converter *converter, const weir_scalar *row,
                                         int32_t deleted, weir_record *record, weir_error **error) {
    if (check(converter, record, row, error) != WEIR_OK) return WEIR_INVALID;
    const weir_type *type = converter->relation->info.row_type;
    weir_scratch *scratch = &converter->scalars;
    weir_scratch_reset(scratch);
    for (size_t i = 0; i < type->field_count; i++) {
        if (read_scalar(scratch, type->fields[i].type, &row[i], &converter->row[i])) continue;
        weir_scratch_prefix(scratch, "column %s: ", type->fields[i].name);
        return report(scratch, error);
    }
    return pass_on(converter, weir_sql_from_values(converter, converter->row, deleted, record),
                   error);
}

weir_status weir_sql_converter_to_row(weir_sql_converter *converter, const weir_record *record,
                                      const weir_scalar **row, weir_error **error) {
    if (row) *row = NULL;
    if (check(converter, record, (const void *)row, error) != WEIR_OK) return WEIR_INVALID;
    const weir_relation *relation = converter->relation;
    const weir_type *type = relation->info.row_type;
    if (!relation->sink || !relation->sink->sql->rows ||
        (record->value.data && !weir_row_fits(type, record->value)))
        return weir_error_set(error, WEIR_INVALID, NULL,
                              "the record holds no row of this result; plan with `rows`, and use "
                              "the result whose `driver_topic` is the record's topic");
    const weir_value *values = NULL;
    weir_status status = weir_sql_to_values(converter, record, &values);
    if (status != WEIR_OK) return pass_on(converter, status, error);
    weir_scratch *scratch = &converter->scalars;
    weir_scratch_reset(scratch);
    weir_scalar *scalars = weir_scratch_alloc(scratch, type->field_count * sizeof *scalars);
    if (!scalars) return report(scratch, error);
    for (size_t i = 0; i < type->field_count; i++)
        if (!write_scalar(scratch, type->fields[i].type, &values[i], &scalars[i]))
            return report(scratch, error);
    *row = scalars;
    return WEIR_OK;
}
