/* Types and seeded values for the tests and fuzzers of formats. */
#ifndef WEIR_TESTS_FORMAT_SAMPLES_H
#define WEIR_TESTS_FORMAT_SAMPLES_H
#include "format/codec.h"
#include "format/convert.h"

#define PLAIN(kind) weir_type_of(WEIR_TYPE_##kind)
#define COLUMN(label, of) ((weir_field){.name = (label), .type = (of)})
#define ROW_OF(pool, ...)                                                                          \
    weir_type_struct(pool, (weir_field[]){__VA_ARGS__},                                            \
                     sizeof((weir_field[]){__VA_ARGS__}) / sizeof(weir_field))

/* A column of each type; the nested ones are left out unless `nested`. */
static inline const weir_type *sample_columns(weir_pool *pool, bool nested) {
    const weir_type *point = ROW_OF(pool, COLUMN("X", PLAIN(DOUBLE)),
                                    COLUMN("TAGS", weir_type_array(pool, PLAIN(STRING))));
    const weir_type *all = ROW_OF(
        pool, COLUMN("S", PLAIN(STRING)), COLUMN("B", PLAIN(BOOLEAN)), COLUMN("I", PLAIN(INT)),
        COLUMN("L", PLAIN(BIGINT)), COLUMN("N", weir_type_decimal(pool, 38, 4)),
        COLUMN("D", PLAIN(DOUBLE)), COLUMN("DAY", PLAIN(DATE)), COLUMN("CLOCK", PLAIN(TIME)),
        COLUMN("TS", PLAIN(TIMESTAMP)), COLUMN("RAW", PLAIN(BYTES)),
        COLUMN("A", weir_type_array(pool, PLAIN(INT))),
        COLUMN("M", weir_type_map(pool, PLAIN(STRING), point)), COLUMN("P", point));
    return nested ? all : weir_type_struct(pool, all->fields, all->field_count - 3);
}

static inline uint64_t sample_bits(uint64_t *seed) {
    *seed = *seed * 6364136223846793005 + 1442695040888963407;
    return (*seed ^ *seed >> 29) * 0xbf58476d1ce4e5b9 ^ *seed >> 32;
}

/* Strings and bytes are never empty, since DELIMITED reads that as null. */
static inline weir_value sample_value(weir_scratch *scratch, const weir_type *type,
                                      uint64_t *seed) {
    static const char *const pieces[] = {"a",  "Zz",   "\"", "\\", ",", " ",    "\n",
                                         "\r", "\x01", "#",  "é",  "😀", "null", "0123456789"};
    uint64_t bits = sample_bits(seed);
    weir_value value = weir_integer_value((int64_t)sample_bits(seed) >> bits % 64);
    weir_value parts[2][16];
    size_t count = type->kind == WEIR_TYPE_STRUCT ? type->field_count : bits / 8 % 10;
    if (bits % 8 == 0) return weir_null_value();
    for (size_t i = 0; weir_kind_is_nested(type->kind) && i < count; i++) {
        parts[0][i] = sample_value(scratch, type->item ? type->item : type->fields[i].type, seed);
        do parts[1][i] = sample_value(scratch, PLAIN(STRING), seed);
        while (parts[1][i].is_null);
    }
    weir_text text = weir_text_on(scratch);
    switch (type->kind) {
    case WEIR_TYPE_BOOLEAN: value.integer &= 1; break;
    case WEIR_TYPE_INT:
    case WEIR_TYPE_DATE: value.integer = (int32_t)value.integer; break;
    case WEIR_TYPE_TIME: value.integer = weir_floor_remainder(value.integer, WEIR_DAY_MS); break;
    case WEIR_TYPE_DECIMAL: value.decimal = (weir_decimal)value.integer * (int64_t)bits; break;
    case WEIR_TYPE_DOUBLE:
        value.real = (double)value.integer / (bits & 64 ? 1000 : 1);
        if (bits & 128) memcpy(&value.real, &(uint64_t){sample_bits(seed)}, sizeof value.real);
        break;
    case WEIR_TYPE_STRING:
    case WEIR_TYPE_BYTES:
        for (size_t i = 0; i <= count; i++)
            weir_text_add_string(&text,
                                 pieces[sample_bits(seed) % (sizeof pieces / sizeof *pieces)]);
        return weir_bytes_value(weir_text_bytes(&text));
    case WEIR_TYPE_ARRAY: weir_array_make(scratch, type, parts[0], count, &value); break;
    case WEIR_TYPE_MAP: weir_map_make(scratch, type, parts[1], parts[0], count, &value); break;
    case WEIR_TYPE_STRUCT: weir_struct_make(scratch, type, parts[0], &value); break;
    default: break;
    }
    return value;
}

static inline weir_bytes content_of(const weir_buf *buf) {
    return weir_bytes_of(weir_buf_data(buf), weir_buf_size(buf));
}

/* True if the packed row is the same after it is encoded and decoded. */
static inline bool survives(weir_codec *codec, weir_bytes row) {
    weir_buf *wire = weir_buf_new();
    weir_buf *back = weir_buf_new();
    bool same = weir_codec_encode(codec, row, wire) == WEIR_OK &&
                weir_codec_decode(codec, content_of(wire), back) == WEIR_OK &&
                weir_bytes_equal(row, content_of(back));
    weir_buf_free(wire);
    weir_buf_free(back);
    return same;
}
#endif
