/* Codecs turn the keys and values of topics, and the JSON rows of files, into columns and back.
 * A codec remembers the order of fields and owns scratch memory, so each task has its own. */
#ifndef WEIR_FORMAT_CODEC_H
#define WEIR_FORMAT_CODEC_H
#include "format/row.h"
#include "format/seen_fields.h"
#include "format/value_read.h"

typedef struct weir_format weir_format;
typedef struct weir_codec weir_codec;

/* JSON, DELIMITED, KAFKA or NONE, in any letter case; else NULL. */
const weir_format *weir_format_find(const char *name);
const char *weir_format_name(const weir_format *format);
/* True if a single column may be written either bare or wrapped in a row, as in JSON. */
bool weir_format_can_wrap(const weir_format *format);

/* Reads the text of a JSON string or number as a value of a column of the top level whose type
 * has a fixed size. It may call weir_value_read. */
typedef bool (*weir_parse_fn)(void *user, size_t column, weir_bytes text, bool quoted,
                              weir_scratch *scratch, weir_value *out);

/* A codec borrows what this points to. */
typedef struct weir_encoding {
    const weir_format *format;
    const weir_type *columns; /* a STRUCT */
    const bool *wanted;       /* per column: else it is checked, but reads as null. NULL: all */
    bool bare;                /* JSON: the only column stands alone, outside an object */
    char delimiter;           /* DELIMITED; default a comma */
    weir_time_style times;    /* JSON: how times are written */

    /* Only for reading what others have written; else NULL. The unit of a time is then checked, and
     * in JSON, Kafka Connect's envelopes are opened and an object must have a declared field. */
    const weir_conventions *conventions;
    const weir_type *key_columns; /* optional: fields of these names are not enough for that */
    weir_parse_fn parse;          /* JSON, optional: replaces weir_value_read */
    void *user;
} weir_encoding;

/* Whether a topic in this format may have these columns. If not, `scratch` has the reason. */
bool weir_encoding_check(const weir_encoding *encoding, weir_scratch *scratch);

/* NULL when out of memory. A JSON codec takes any columns; for another format, the encoding must
 * have passed weir_encoding_check. */
weir_codec *weir_codec_new(const weir_encoding *encoding);
void weir_codec_free(weir_codec *codec);

/* Sets `*values` to one value per column; or to NULL if the input is null, as a bare or whole JSON
 * `null` is too. They are lent until the next call on `codec`, may point into `input`, and may be
 * edited. On false, weir_codec_scratch has the cause. Strings are always valid UTF-8. */
bool weir_codec_read(weir_codec *codec, weir_bytes input, weir_value **values);
/* Appends the encoding of one value per column. `out` turns null if `values` is NULL, if the format
 * is NONE, or if a bare JSON or KAFKA column is null. It leaves what the last read lent alone. */
weir_status weir_codec_write(weir_codec *codec, const weir_value *values, weir_buf *out);

/* The same, to and from packed rows of `columns`. A failure is set on `out`. */
weir_status weir_codec_decode(weir_codec *codec, weir_bytes input, weir_buf *out);
weir_status weir_codec_encode(weir_codec *codec, weir_bytes row, weir_buf *out);

const weir_scratch *weir_codec_scratch(const weir_codec *codec);
/* JSON: where in its input the last read failed, in bytes from 0. */
size_t weir_codec_failed_at(const weir_codec *codec);
/* JSON, with `conventions`: the fields that its input has had. Else NULL. */
weir_seen_fields *weir_codec_seen_fields(const weir_codec *codec);
#endif
