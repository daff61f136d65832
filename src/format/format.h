/* The interface between codec.c and each format, such as JSON or DELIMITED. To add a format, define
 * a weir_format in a file of its own, declare it here, and list it in weir_format_find. */
#ifndef WEIR_FORMAT_FORMAT_H
#define WEIR_FORMAT_FORMAT_H
#include "format/codec.h"

struct weir_codec {
    weir_encoding encoding;
    weir_pool pool; /* lasts as long as the codec */
    weir_scratch reading, writing;
    const weir_scratch *last;
    weir_value *values;   /* of the last read */
    weir_value *unpacked; /* of the row being encoded */
    size_t *all_fields;   /* 0, 1, 2 and so on, one for each column */
    size_t *unwanted;     /* the columns that always read as null */
    size_t unwanted_count;
    size_t failed_at;
    weir_seen_fields *seen_fields;
    weir_conventions unused; /* the conventions for columns that are not wanted */
    void *own;               /* whatever the format keeps for this codec */
};

/* What a format is to encode: one value per column, or if `values` is NULL, these `fields` of a
 * packed row. */
typedef struct weir_columns_source {
    const weir_value *values;
    const weir_type *type;
    const size_t *fields;
    weir_bytes row;
} weir_columns_source;

enum { WEIR_SMALL_RECORD_SIZE = 64 << 10 };

struct weir_format {
    const char *name;
    bool can_wrap;
    bool (*check)(const weir_encoding *encoding, weir_scratch *scratch);
    /* Optional: sets `own`. False when out of memory. */
    bool (*open)(weir_codec *codec);
    /* Fills `values`, which start null, from input that is not null; or sets `*is_null`. */
    bool (*read)(weir_codec *codec, weir_bytes input, bool *is_null);
    /* False if the result is null. */
    bool (*write)(weir_codec *codec, const weir_value *values, weir_text *out);
    /* Optional: appends what `write` would give straight to `out`, with no copy in between. It
     * returns WEIR_SKIP, having done nothing, to leave a record to `write`. It must do that if the
     * values pass WEIR_SMALL_RECORD_SIZE, since only a scratch enforces the limits of size. */
    weir_status (*write_small)(weir_codec *codec, const weir_columns_source *from, weir_buf *out);
};

extern const weir_format weir_json_format, weir_delimited_format, weir_kafka_format;

static inline const weir_conventions *weir_codec_conventions(weir_codec *codec, size_t column) {
    const weir_encoding *encoding = &codec->encoding;
    if (!encoding->conventions || !encoding->wanted || encoding->wanted[column])
        return encoding->conventions;
    codec->unused = *encoding->conventions;
    codec->unused.is_unused = true;
    return &codec->unused;
}

/* Fails `scratch` because the format cannot carry this column. */
bool weir_format_refuse(const weir_encoding *encoding, const weir_field *column,
                        weir_scratch *scratch);
/* Names the column in the failure of a read. Returns false. */
bool weir_codec_blame(weir_codec *codec, size_t column);
#endif
