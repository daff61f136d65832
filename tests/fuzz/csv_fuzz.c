/* The CSV reader, from bytes to typed values; and that a written cell reads back the same,
 * but for the apostrophe that guards a formula. */
#include "files/fields.h"
#include "files/temp.h"
#include "format/convert.h"

#include <stdlib.h>
#include <sys/mman.h>

static void require(bool holds) {
    if (!holds) abort();
}

static void check_round_trip(weir_bytes text, weir_scratch *scratch) {
    static weir_csv csv;
    weir_csv_use(&csv, ',');
    weir_text line = weir_text_on(scratch);
    weir_csv_put(&line, text, ',', true);
    weir_text_add_byte(&line, '\n');
    require(weir_csv_split(&csv, weir_bytes_of(line.data, line.size - 1), true) == WEIR_CSV_ROW);
    require(csv.count == 1 && csv.end == line.data + line.size - 1);
    weir_bytes back = weir_csv_text(&csv.cells[0], false, scratch);
    if (back.size > text.size) {
        require(*back.data == '\'');
        back = weir_bytes_after(back, 1);
    }
    require(weir_bytes_equal(back, text));
}

static void read_rows(weir_file *file, const weir_type *type) {
    static const bool wanted[] = {true, true, true, true, true, true, true, true, true, true};
    weir_fields fields;
    weir_status status = weir_fields_open(
        &fields, file, &(weir_fields_options){.declared = type, .type = type, .wanted = wanted},
        NULL);
    if (status == WEIR_OK) status = weir_fields_start(&fields, NULL);
    for (int64_t line = 0; status == WEIR_OK; line = fields.row.line) {
        weir_value *values = NULL;
        status = weir_fields_next(&fields, &values, NULL);
        if (status != WEIR_OK || !fields.row.text.data) break;
        require(fields.row.line > line && (fields.fault || values));
        if (fields.fault)
            require(*weir_rows_place(&fields.rows, &fields.row, fields.fault_at).text);
        if (!fields.fault && !values[0].is_null)
            require(weir_utf8_prefix(values[0].bytes) == values[0].bytes.size);
    }
    weir_fields_close(&fields);
}

/* The first byte picks the delimiter and the options, and the rest is what follows the header. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0) return 0;
    weir_scratch scratch = {0};
    weir_pool *pool = &scratch.pool;
    const weir_type *types[] = {
        weir_type_of(WEIR_TYPE_STRING),  weir_type_of(WEIR_TYPE_INT),
        weir_type_of(WEIR_TYPE_DOUBLE),  weir_type_decimal(pool, 9, 3),
        weir_type_of(WEIR_TYPE_BOOLEAN), weir_type_of(WEIR_TYPE_TIMESTAMP),
        weir_type_of(WEIR_TYPE_DATE),    weir_type_of(WEIR_TYPE_TIME),
        weir_type_of(WEIR_TYPE_BYTES),   weir_type_array(pool, weir_type_of(WEIR_TYPE_INT))};
    weir_field columns[WEIR_COUNT(types)];
    weir_text text = weir_text_on(&scratch);
    for (size_t i = 0; i < WEIR_COUNT(types); i++) {
        columns[i] = (weir_field){.name = weir_kind_name(types[i]->kind), .type = types[i]};
        weir_text_add_string(&text, columns[i].name);
        weir_text_add_byte(&text, i + 1 < WEIR_COUNT(types) ? ",;\t|"[data[0] % 4] : '\n');
    }
    weir_text_add(&text, data + 1, size - 1);
    weir_file file = {.path = "fuzz.csv", .spooled = memfd_create("fuzz", 0)};
    file.notation.may_presume = data[0] & 4;
    file.notation.dialect.conventions = (weir_conventions){
        .epoch = (weir_epoch)((data[0] >> 3) % 6), .date_order = data[0] >> 7 << 2};
    require(weir_write_all(file.spooled, weir_text_bytes(&text)));
    read_rows(&file, weir_type_struct(pool, columns, WEIR_COUNT(columns)));
    check_round_trip(weir_bytes_of(data, size), &scratch);
    weir_file_close(&file);
    weir_pool_release(pool);
    return 0;
}
