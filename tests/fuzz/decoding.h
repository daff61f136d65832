/* What the fuzzers of formats check: whatever decodes can be encoded and decoded again unchanged.
 */
#ifndef WEIR_TESTS_FUZZ_DECODING_H
#define WEIR_TESTS_FUZZ_DECODING_H
#include "unit/format/samples.h"

#include <stdlib.h>

/* True if it decodes. It does so twice, since a codec learns from its input. */
static inline bool check_decoding(const char *format, weir_encoding encoding, weir_bytes input) {
    encoding.format = weir_format_find(format);
    weir_codec *codec = weir_codec_new(&encoding);
    weir_buf *rows[] = {weir_buf_new(), weir_buf_new()};
    bool decodes = weir_codec_decode(codec, input, rows[0]) == WEIR_OK;
    if (decodes != (weir_codec_decode(codec, input, rows[1]) == WEIR_OK)) abort();
    if (!weir_bytes_equal(content_of(rows[0]), content_of(rows[1]))) abort();
    /* A word for null gives a row, but a bare column that is null is written as no row at all. */
    bool is_bare_null =
        encoding.bare && weir_row_get(encoding.columns, content_of(rows[0]), 0).is_null;
    if (decodes && !is_bare_null && !survives(codec, content_of(rows[0]))) abort();
    weir_buf_free(rows[0]);
    weir_buf_free(rows[1]);
    weir_codec_free(codec);
    return decodes;
}
#endif
