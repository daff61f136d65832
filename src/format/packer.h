/* Writes a packed row or array (row.h) one field at a time, in the order of the fields. Nearly
 * every row fits the room that its buffer already has, so the packer does not measure it first. It
 * tells the caller when the room runs out, and the buffer's content is then as it was. */
#ifndef WEIR_FORMAT_PACKER_H
#define WEIR_FORMAT_PACKER_H
#include "base/buf.h"
#include "format/row.h"

#include <math.h>

/* The bitmap at `nulls` starts zeroed. Sizes and places count from `start`. */
typedef struct weir_packer {
    uint8_t *start;
    uint8_t *nulls;
    size_t size, room;
} weir_packer;

/* Starts a row at the end of `out`, and writes nothing. False unless there is room for its
 * fixed-size part, and for `spare` bytes after that. */
static inline bool weir_packer_start(weir_packer *to, size_t fixed_size, size_t spare,
                                     weir_buf *out) {
    if (out->size + fixed_size + spare >= out->room) return false;
    size_t room = out->room - out->size - 1; /* a buffer keeps one byte spare */
    uint8_t *at = out->own + out->size;
    *to = (weir_packer){at, at + 1, fixed_size,
                        room < WEIR_VALUE_SIZE_LIMIT ? room : WEIR_VALUE_SIZE_LIMIT};
    return true;
}

/* The same, but it writes the version and clears the bitmap. */
static inline bool weir_packer_start_row(weir_packer *to, const weir_type *type, weir_buf *out) {
    enum { HEAD_SIZE = 16, HEAD_FIELDS = 8 * (HEAD_SIZE - 1) };
    if (!weir_packer_start(to, type->fixed_size, HEAD_SIZE, out)) return false;
    uint8_t *at = to->start;
    memset(at, 0, HEAD_SIZE);
    if (WEIR_RARE(type->field_count > HEAD_FIELDS)) memset(at, 0, type->fixed_size);
    at[0] = WEIR_ROW_VERSION;
    return true;
}

static inline weir_status weir_packer_finish(const weir_packer *to, weir_buf *out) {
    out->size += to->size;
    return WEIR_OK;
}

static inline void weir_pack_null(weir_packer *to, size_t index, int32_t kind, size_t place) {
    uint8_t *at = to->start + place;
    to->nulls[index / 8] |= (uint8_t)(1U << (index % 8));
    if (weir_kind_is_variable(kind))
        memcpy(at, &(uint32_t){(uint32_t)to->size}, 4);
    else if (weir_place_size(kind) == 8)
        memset(at, 0, 8);
    else
        memset(at, 0, weir_place_size(kind));
}

/* This and the next are false if there is no room. */
static inline bool weir_pack_bytes(weir_packer *to, size_t place, weir_bytes bytes) {
    size_t end = to->size + bytes.size;
    if (WEIR_RARE(end > to->room)) return false;
    weir_copy_bytes(to->start + to->size, bytes.data, bytes.size);
    to->size = end;
    memcpy(to->start + place, &(uint32_t){(uint32_t)end}, 4);
    return true;
}

static inline __attribute__((always_inline)) bool
weir_pack(weir_packer *to, size_t index, int32_t kind, size_t place, const weir_value *value) {
    uint8_t *at = to->start + place;
    if (value->is_null)
        weir_pack_null(to, index, kind, place);
    else if (weir_kind_is_variable(kind))
        return weir_pack_bytes(to, place, value->bytes);
    else if (kind == WEIR_TYPE_BIGINT || kind == WEIR_TYPE_TIMESTAMP)
        memcpy(at, &value->integer, 8);
    else if (kind == WEIR_TYPE_DOUBLE)
        memcpy(at, &(uint64_t){isnan(value->real) ? WEIR_NAN_BITS : (uint64_t)value->integer}, 8);
    else if (kind == WEIR_TYPE_DECIMAL)
        memcpy(at, &value->decimal, 16);
    else if (kind == WEIR_TYPE_BOOLEAN)
        *at = value->integer != 0;
    else if (kind != WEIR_TYPE_NULL)
        memcpy(at, &value->integer, 4);
    return true;
}
#endif
