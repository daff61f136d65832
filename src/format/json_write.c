#include "format/json_write.h"

#include "base/buf.h"
#include "format/convert.h"
#include "format/json_scan.h"

enum {
    LABEL_STEP = 16, /* labels are padded to a multiple of this, and copied in whole steps */
    PLAIN_ROOM = 24  /* holds any integer, null, or the quotes of a string */
};

typedef struct member {
    weir_bytes label; /* what is written before its value */
    const weir_type *type;
    int32_t plain_kind; /* STRING, BIGINT for whatever is written as an integer, or else NULL */
} member;

struct weir_json_writer {
    weir_codec *codec;
    member *members;
    size_t count;
    size_t fixed_room; /* holds a record of plain values, except for the content of its strings */
};

static bool make_label(weir_codec *codec, size_t column, weir_bytes *label) {
    weir_text text = weir_text_on(&codec->writing);
    if (column) weir_text_add_byte(&text, ',');
    weir_json_print_string(&text, weir_bytes_text(codec->encoding.columns->fields[column].name));
    weir_text_add_byte(&text, ':');
    uint8_t *padded =
        text.failed ? NULL : WEIR_POOL_NEW(&codec->pool, uint8_t, text.size + LABEL_STEP);
    if (padded) *label = weir_bytes_of(memcpy(padded, text.data, text.size), text.size);
    return padded != NULL;
}

static int32_t plain_kind_of(int32_t kind, weir_time_style times) {
    if (kind == WEIR_TYPE_STRING) return kind;
    bool is_integer = kind == WEIR_TYPE_INT || kind == WEIR_TYPE_BIGINT ||
                      (weir_kind_is_time(kind) && times == WEIR_TIMES_NUMERIC);
    return is_integer ? WEIR_TYPE_BIGINT : WEIR_TYPE_NULL;
}

weir_json_writer *weir_json_writer_new(weir_codec *codec) {
    const weir_type *columns = codec->encoding.columns;
    weir_json_writer *writer = WEIR_POOL_NEW(&codec->pool, weir_json_writer, 1);
    member *members = WEIR_POOL_NEW(&codec->pool, member, columns->field_count);
    if (!writer || !members) return NULL;
    *writer = (weir_json_writer){codec, members, columns->field_count, sizeof "{}" + LABEL_STEP};
    for (size_t i = 0; i < writer->count; i++) {
        if (!make_label(codec, i, &members[i].label)) return NULL;
        members[i].type = columns->fields[i].type;
        members[i].plain_kind = plain_kind_of(members[i].type->kind, codec->encoding.times);
        writer->fixed_room += members[i].label.size + PLAIN_ROOM;
    }
    return writer;
}

bool weir_json_write(const weir_json_writer *writer, const weir_value *values, weir_text *out) {
    const weir_encoding *encoding = &writer->codec->encoding;
    if (encoding->bare) {
        weir_json_print_value(out, writer->members[0].type, values, encoding->times);
        return !values[0].is_null;
    }
    weir_text_add_byte(out, '{');
    for (size_t i = 0; i < writer->count; i++) {
        const member *own = &writer->members[i];
        weir_text_add(out, own->label.data, own->label.size);
        weir_json_print_value(out, own->type, &values[i], encoding->times);
    }
    weir_text_add_byte(out, '}');
    return true;
}

/* ---- Straight into the buffer ---- */

static inline uint64_t copy_word(uint8_t *to, const uint8_t *from) {
    uint64_t word;
    memcpy(&word, from, sizeof word);
    memcpy(to, &word, sizeof word);
    return weir_json_odd_bytes(word);
}

/* Copies a text, and tells whether it needs no escapes. */
static inline __attribute__((always_inline)) bool copy_plain(uint8_t *to, weir_bytes text) {
    const uint8_t *from = text.data;
    size_t size = text.size;
    if (size >= 8) {
        uint64_t odd = copy_word(to + size - 8, from + size - 8);
        for (size_t at = 0; at < size - 8; at += 8) odd |= copy_word(to + at, from + at);
        return !odd;
    }
    weir_copy_bytes(to, from, size);
    if (size >= 4)
        return !weir_json_odd_bytes(weir_load_u32(from) | (uint64_t)weir_load_u32(from + size - 4)
                                                              << 32);
    return !size ||
           !weir_json_odd_bytes(UINT64_C(0x2020202020000000) |
                                (uint64_t)(from[0] | from[size / 2] << 8 | from[size - 1] << 16));
}

/* Prints a value that is not plain at `at`, and reserves `room` again after it. It returns the end,
 * or NULL after a failure of `out` or of the scratch. */
static __attribute__((noinline)) uint8_t *put_other(weir_codec *codec, const weir_type *type,
                                                    weir_value value, uint8_t *at, size_t room,
                                                    weir_buf *out) {
    weir_scratch_reset(&codec->writing);
    weir_text text = weir_text_on(&codec->writing);
    weir_json_print_value(&text, type, &value, codec->encoding.times);
    weir_buf_wrote(out, at);
    if (text.failed || out->size + text.size > WEIR_VALUE_SIZE_LIMIT) return NULL;
    at = weir_buf_reserve(out, text.size + room);
    return at ? (uint8_t *)memcpy(at, text.data, text.size) + text.size : NULL;
}

/* `from_row` is a constant, so that each source gets a loop of its own. The strings should come to
 * `text_size` at most, but in a damaged row they may overlap. */
static inline __attribute__((always_inline)) weir_status
put_members(const weir_json_writer *writer, weir_columns_source from, bool from_row,
            size_t text_size, weir_buf *out) {
    size_t room = writer->fixed_room + text_size;
    uint8_t *at = weir_buf_reserve(out, room);
    if (!at) return out->status;
    size_t start = out->size;
    *at++ = '{';
    const member *own = writer->members;
    for (size_t i = 0, count = writer->count; i < count; i++, own++) {
        weir_bytes label = own->label;
        memcpy(at, label.data, LABEL_STEP);
        for (size_t done = LABEL_STEP; WEIR_RARE(done < label.size); done += LABEL_STEP)
            memcpy(at + done, label.data + done, LABEL_STEP);
        at += label.size;
        weir_value value;
        if (from_row)
            weir_row_read(from.type, from.row, from.fields[i], &value);
        else
            weir_value_copy(&value, &from.values[i]);
        if (value.is_null) {
            at = (uint8_t *)memcpy(at, "null", 4) + 4;
        } else if (own->plain_kind == WEIR_TYPE_BIGINT) {
            at += weir_print_integer((char *)at, value.integer);
        } else if (own->plain_kind == WEIR_TYPE_STRING && value.bytes.size <= text_size &&
                   copy_plain(at + 1, value.bytes)) {
            text_size -= value.bytes.size;
            at[0] = at[value.bytes.size + 1] = '"';
            at += value.bytes.size + 2;
        } else if (!(at = put_other(writer->codec, own->type, value, at, room, out))) {
            out->size = start;
            return out->status == WEIR_OK ? WEIR_SKIP : out->status;
        }
    }
    *at++ = '}';
    weir_buf_wrote(out, at);
    return WEIR_OK;
}

weir_status weir_json_write_small(const weir_json_writer *writer, const weir_columns_source *from,
                                  weir_buf *out) {
    size_t size = from->row.size;
    for (size_t i = 0; from->values && i < writer->count; i++)
        if (weir_kind_is_variable(writer->members[i].type->kind) && !from->values[i].is_null)
            size += from->values[i].bytes.size;
    if (size > WEIR_SMALL_RECORD_SIZE || writer->codec->encoding.bare) return WEIR_SKIP;
    return from->values ? put_members(writer, *from, false, size, out)
                        : put_members(writer, *from, true, size, out);
}
