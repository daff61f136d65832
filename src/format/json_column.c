#include "format/json_column.h"

#include "format/json_read.h"

int32_t weir_json_plain_kind(const weir_encoding *encoding, size_t column) {
    int32_t kind = encoding->columns->fields[column].type->kind;
    const weir_conventions *conventions = encoding->conventions;
    bool needs_care = conventions && (kind == WEIR_TYPE_DATE ||
                                      (kind == WEIR_TYPE_TIMESTAMP && conventions->epoch));
    return needs_care ? WEIR_TYPE_NULL : kind;
}

static bool read_by_hook(weir_codec *codec, weir_scan *scan, size_t column) {
    const uint8_t *start = scan->at;
    weir_json_kind kind = WEIR_JSON_NULL;
    weir_bytes text;
    if (!weir_scan_scalar(scan, &kind, &text)) return false;
    if (codec->encoding.parse(codec->encoding.user, column, text, kind == WEIR_JSON_STRING,
                              scan->scratch, &codec->values[column]))
        return true;
    scan->at = start;
    return false;
}

bool weir_json_column_read(weir_codec *codec, const weir_logical_type *logical_types,
                           weir_scan *scan, size_t column) {
    const weir_field *field = &codec->encoding.columns->fields[column];
    uint8_t first = weir_scan_peek(scan);
    bool hooked = codec->encoding.parse && !logical_types &&
                  !weir_kind_is_variable(field->type->kind) &&
                  (first == '"' || first == '-' || weir_is_digit(first));
    weir_json_context context = {weir_codec_conventions(codec, column), logical_types,
                                 codec->seen_fields};
    return (hooked ? read_by_hook(codec, scan, column)
                   : weir_json_read(scan, &context, field->type, field->part,
                                    &codec->values[column])) ||
           weir_codec_blame(codec, column);
}
