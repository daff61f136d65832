/* A codec decodes a topic's keys or values into one SQL value per column, and encodes them again.
 * The JSON rows of files go through one too. It remembers the order in which fields usually come
 * and owns scratch memory, so threads must not share it. format.h says how to add a format. */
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

/* Lets the caller parse a JSON string or number itself. It is called only for a column of the top
 * level whose type has a fixed size, and may call weir_value_read. */
typedef bool (*weir_parse_fn)(void *user, size_t column, weir_bytes text, bool quoted,
                              weir_scratch *scratch, weir_value *out);

/* Describes how a key or a value is encoded. A codec borrows everything that this points to. */
typedef struct weir_encoding {
    const weir_format *format;
    const weir_type *columns; /* a STRUCT */
    /* For each column, whether anything uses it; NULL means all. An unwanted column is still
     * checked, but reads as null. */
    const bool *wanted;
    bool bare;             /* JSON: the only column stands alone, outside an object */
    char delimiter;        /* DELIMITED; default a comma */
    weir_time_style times; /* JSON: how times are written */
    bool no_template;      /* JSON: scan every record in full, as tests do to check the template */

    /* Set this to read data that another program wrote, and leave it NULL for Weir's own. The codec
     * then checks that the unit of each time is plausible. In JSON it also opens Kafka Connect's
     * envelopes, and rejects an object that has none of the declared fields. */
    const weir_conventions *conventions;
    /* Optional. For that last check, a field with the name of a key column does not count. */
    const weir_type *key_columns;
    weir_parse_fn parse; /* JSON, optional: replaces weir_value_read */
    void *user;
} weir_encoding;

/* Whether a topic in this format may have these columns. If not, `scratch` has the reason. */
bool weir_encoding_check(const weir_encoding *encoding, weir_scratch *scratch);

/* NULL when out of memory. A JSON codec takes any columns; for another format, the encoding must
 * have passed weir_encoding_check. */
weir_codec *weir_codec_new(const weir_encoding *encoding);
void weir_codec_free(weir_codec *codec);

/* Decodes `input`, and sets `*values` to one value per column. It sets NULL instead if the input is
 * null, or is the JSON text `null`. The values are lent until the next call on `codec`, may point
 * into `input`, and may be edited. Their strings are always valid UTF-8. After a failure,
 * weir_codec_scratch has the cause. */
bool weir_codec_read(weir_codec *codec, weir_bytes input, weir_value **values);
/* Appends the encoding of one value per column. `out` turns null if `values` is NULL, if the format
 * is NONE, or if a bare JSON or KAFKA column is null. It leaves what the last read lent alone. */
weir_status weir_codec_write(weir_codec *codec, const weir_value *values, weir_buf *out);

/* The same, to and from packed rows of `columns`. A failure is set on `out`. */
weir_status weir_codec_decode(weir_codec *codec, weir_bytes input, weir_buf *out);
weir_status weir_codec_encode(weir_codec *codec, weir_bytes row, weir_buf *out);
/* Encodes a part of a packed row of `type`: column i is its field `fields[i]`. */
weir_status weir_codec_encode_fields(weir_codec *codec, const weir_type *type, const size_t *fields,
                                     weir_bytes row, weir_buf *out);

/* Where every read leaves its values. */
const weir_value *weir_codec_values(const weir_codec *codec);
/* Whether writing what it has read always gives the same bytes again. */
bool weir_codec_keeps_bytes(const weir_codec *codec);

const weir_scratch *weir_codec_scratch(const weir_codec *codec);
/* JSON: where in its input the last read failed, in bytes from 0. */
size_t weir_codec_failed_at(const weir_codec *codec);
/* The fields that the input has had so far. NULL unless the format is JSON and has
 * `conventions`. */
weir_seen_fields *weir_codec_seen_fields(const weir_codec *codec);
#endif
