/* Packed rows, arrays and maps: the binary form that SQL values have between steps, in repartition
 * topics and in state stores. Any field can be read in place, without decoding the others. A
 * field has a place in the fixed-size part. Numbers are little-endian. This is a stored
 * format.
 *   row, STRUCT  version byte, null bitmap, a place per field, tail
 *   ARRAY        u32 count, null bitmap, a place per item, tail
 *   MAP          u32 size of the keys, ARRAY of the keys in weir_value_compare's order,
 *                ARRAY of values
 * The place of a variable-size value holds where it ends; it starts where the one before it ends.
 *   R1. Equal values have equal bytes: a null's place is zero or empty, and there is one NaN.
 *   R2. Reading never leaves the bytes it is given. What does not fit reads as null. */
#ifndef WEIR_FORMAT_ROW_H
#define WEIR_FORMAT_ROW_H
#include "format/value.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "packed rows are read in place");

enum { WEIR_ROW_VERSION = 1 };
#define WEIR_NAN_BITS UINT64_C(0x7ff8000000000000)

static inline uint32_t weir_load_u32(const uint8_t *at) {
    uint32_t number;
    memcpy(&number, at, sizeof number);
    return number;
}

/* The value in the place of a fixed-size kind. */
static inline void weir_place_read(int32_t kind, const uint8_t *place, weir_value *out) {
    out->is_null = kind == WEIR_TYPE_NULL;
    switch (weir_place_size(kind)) {
    case 8: memcpy(&out->integer, place, 8); break;
    case 4: out->integer = (int32_t)weir_load_u32(place); break;
    case 1: out->integer = *place != 0; break;
    case 16: memcpy(&out->decimal, place, 16); break;
    default: break;
    }
}

static inline weir_value weir_place_load(int32_t kind, const uint8_t *place) {
    weir_value value = {.decimal = 0};
    weir_place_read(kind, place, &value);
    return value;
}

/* Field `index` of a row of `type`. Every field of a null row is null. This is faster than
 * weir_row_get where the value is stored: copying one that was just put together stalls the CPU. */
static inline void weir_row_read(const weir_type *type, weir_bytes row, size_t index,
                                 weir_value *out) {
    const weir_field *field = &type->fields[index];
    out->decimal = 0;
    out->is_null = true;
    if (row.size < type->fixed_size || row.data[1 + index / 8] >> (index % 8) & 1) return;
    if (!weir_kind_is_variable(field->type->kind)) {
        weir_place_read(field->type->kind, row.data + field->place, out);
        return;
    }
    uint32_t start = field->previous ? weir_load_u32(row.data + field->previous) : type->fixed_size;
    uint32_t end = weir_load_u32(row.data + field->place);
    if (start > end || end > row.size) return;
    out->bytes = weir_bytes_of(row.data + start, end - start);
    out->is_null = false;
}

static inline weir_value weir_row_get(const weir_type *type, weir_bytes row, size_t index) {
    weir_value value;
    weir_row_read(type, row, index, &value);
    return value;
}

/* Every field, into `values`. */
void weir_row_unpack(const weir_type *type, weir_bytes row, weir_value *values);
/* A quick check of a stored row: it is of this version, and long enough for `type`. */
static inline bool weir_row_fits(const weir_type *type, weir_bytes row) {
    return row.size >= type->fixed_size && row.data[0] == WEIR_ROW_VERSION;
}

/* Appends the row with one value per field of `type`. No value may lie in `out`. */
weir_status weir_row_write(const weir_type *type, const weir_value *values, weir_buf *out);
/* The same in two steps; the size must not pass WEIR_VALUE_SIZE_LIMIT. */
size_t weir_row_size(const weir_type *type, const weir_value *values);
void weir_row_store(const weir_type *type, const weir_value *values, uint8_t *at);

/* These pack a nested value in `scratch`. `type` is the STRUCT, ARRAY or MAP type itself. */
bool weir_struct_make(weir_scratch *scratch, const weir_type *type, const weir_value *fields,
                      weir_value *out);
bool weir_array_make(weir_scratch *scratch, const weir_type *type, const weir_value *items,
                     size_t count, weir_value *out);
/* Of equal keys, the last wins. */
bool weir_map_make(weir_scratch *scratch, const weir_type *type, const weir_value *keys,
                   const weir_value *values, size_t count, weir_value *out);

/* A view of an array, or of a map's keys or values. */
typedef struct weir_items {
    const weir_type *type; /* of each item */
    weir_bytes packed;
    size_t count;
} weir_items;

weir_items weir_array_items(const weir_type *type, weir_bytes array);
/* Both views get the same count. */
void weir_map_items(const weir_type *type, weir_bytes map, weir_items *keys, weir_items *values);
/* `index` is below the count. */
weir_value weir_items_get(const weir_items *items, size_t index);
/* All of them, in `scratch`, with room for `extra` more. */
weir_value *weir_items_unpack(weir_scratch *scratch, const weir_items *items, size_t extra);
/* The key's value; null if there is none. */
weir_value weir_map_find(const weir_type *type, weir_bytes map, const weir_value *key);

/* Room for `count` values. */
weir_value *weir_values_new(weir_scratch *scratch, size_t count);
/* The indexes that put `values` in weir_value_compare's order; equal ones keep theirs. */
uint32_t *weir_values_order(weir_scratch *scratch, const weir_type *type, const weir_value *values,
                            size_t count);

/* Values that grow in a scratch. A zeroed list is empty. */
typedef struct weir_values {
    weir_value *items;
    size_t count, capacity;
} weir_values;
bool weir_values_add(weir_scratch *scratch, weir_values *list, weir_value value);
#endif
