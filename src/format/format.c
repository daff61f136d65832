#include "format/format.h"

bool weir_format_refuse(const weir_encoding *encoding, const weir_field *column,
                        weir_scratch *scratch) {
    return weir_scratch_fail(scratch, "the '%s' format does not support type '%s', which %s has",
                             encoding->format->name, weir_kind_name(column->type->kind),
                             column->name);
}

bool weir_codec_blame(weir_codec *codec, size_t column) {
    return weir_scratch_prefix(&codec->reading,
                               "column %s: ", codec->encoding.columns->fields[column].name);
}
