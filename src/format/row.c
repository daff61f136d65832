#include "format/row.h"

#include "base/checks.h"
#include "format/packer.h"

enum { COUNT_SIZE = 4 };

static void store_u32(uint8_t *at, size_t number) {
    uint32_t narrow = (uint32_t)number;
    memcpy(at, &narrow, sizeof narrow);
}

size_t weir_row_size(const weir_type *type, const weir_value *values) {
    size_t size = type->fixed_size;
    for (size_t i = 0; i < type->field_count; i++)
        if (weir_kind_is_variable(type->fields[i].type->kind) && !values[i].is_null)
            size += values[i].bytes.size;
    return size;
}

/* False if the row needs more than the packer's room. */
static inline __attribute__((always_inline)) bool pack_row(weir_packer *to, const weir_type *type,
                                                           const weir_value *values) {
    const weir_field *field = type->fields;
    for (size_t i = 0, count = type->field_count; i < count; i++, field++)
        if (!weir_pack(to, i, field->type->kind, field->place, &values[i])) return false;
    return true;
}

void weir_row_store(const weir_type *type, const weir_value *values, uint8_t *at) {
    weir_packer to = {at, at + 1, type->fixed_size, SIZE_MAX};
    memset(at, 0, type->fixed_size);
    at[0] = WEIR_ROW_VERSION;
    pack_row(&to, type, values);
}

weir_status weir_row_write(const weir_type *type, const weir_value *values, weir_buf *out) {
    weir_packer to;
    if (weir_packer_start_row(&to, type, out) && pack_row(&to, type, values))
        return weir_packer_finish(&to, out);
    size_t size = weir_row_size(type, values);
    if (size > WEIR_VALUE_SIZE_LIMIT)
        return weir_buf_reject(out, WEIR_REASON_TOO_LARGE, "a row may take 64 MiB");
    uint8_t *at = weir_buf_extend(out, size);
    if (!at) return weir_buf_status(out);
    weir_row_store(type, values, at);
    return WEIR_OK;
}

void weir_row_unpack(const weir_type *type, weir_bytes row, weir_value *values) {
    for (size_t i = 0; i < type->field_count; i++) weir_row_read(type, row, i, &values[i]);
}

static uint8_t *new_packed(weir_scratch *scratch, size_t size, weir_value *out) {
    if (size > WEIR_VALUE_SIZE_LIMIT) {
        weir_scratch_stop(scratch, WEIR_TOO_LARGE);
        return NULL;
    }
    uint8_t *at = weir_scratch_alloc(scratch, size);
    if (at) *out = weir_bytes_value(weir_bytes_of(at, size));
    return at;
}

bool weir_struct_make(weir_scratch *scratch, const weir_type *type, const weir_value *fields,
                      weir_value *out) {
    weir_value made;
    uint8_t *at = new_packed(scratch, weir_row_size(type, fields), &made);
    if (!at) return false;
    weir_row_store(type, fields, at);
    *out = made;
    return true;
}

static size_t place_of_item(const weir_type *item, size_t count, size_t index) {
    return COUNT_SIZE + (count + 7) / 8 + index * weir_place_size(item->kind);
}

/* Items to pack: `values[order[i]]`, or all of `values` if there is no order. */
typedef struct selection {
    const weir_type *type;
    const weir_value *values;
    const uint32_t *order;
    size_t count;
} selection;

static const weir_value *selected(const selection *items, size_t index) {
    return &items->values[items->order ? items->order[index] : index];
}

static size_t array_size(const selection *items) {
    size_t size = place_of_item(items->type, items->count, items->count);
    if (!weir_kind_is_variable(items->type->kind)) return size;
    for (size_t i = 0; i < items->count; i++)
        if (!selected(items, i)->is_null) size += selected(items, i)->bytes.size;
    return size;
}

static void store_array(const selection *items, uint8_t *at) {
    weir_packer to = {at, at + COUNT_SIZE, place_of_item(items->type, items->count, items->count),
                      SIZE_MAX};
    memset(at, 0, to.size);
    store_u32(at, items->count);
    for (size_t i = 0; i < items->count; i++)
        weir_pack(&to, i, items->type->kind, place_of_item(items->type, items->count, i),
                  selected(items, i));
}

bool weir_array_make(weir_scratch *scratch, const weir_type *type, const weir_value *items,
                     size_t count, weir_value *out) {
    selection all = {type->item, items, NULL, count};
    weir_value made;
    uint8_t *at = new_packed(scratch, array_size(&all), &made);
    if (!at) return false;
    store_array(&all, at);
    *out = made;
    return true;
}

bool weir_map_make(weir_scratch *scratch, const weir_type *type, const weir_value *keys,
                   const weir_value *values, size_t count, weir_value *out) {
    uint32_t *order = weir_values_order(scratch, type->key, keys, count);
    if (!order) return false;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (i + 1 == count || !weir_value_equal(type->key, &keys[order[i]], &keys[order[i + 1]]))
            order[kept++] = order[i];
    selection left = {type->key, keys, order, kept};
    selection right = {type->item, values, order, kept};
    size_t keys_size = array_size(&left);
    weir_value made;
    uint8_t *at = new_packed(scratch, COUNT_SIZE + keys_size + array_size(&right), &made);
    if (!at) return false;
    store_u32(at, keys_size);
    store_array(&left, at + COUNT_SIZE);
    store_array(&right, at + COUNT_SIZE + keys_size);
    *out = made;
    return true;
}

static weir_items items_in(const weir_type *item, weir_bytes packed) {
    size_t count = packed.size >= COUNT_SIZE ? weir_load_u32(packed.data) : 0;
    return (weir_items){item, packed, place_of_item(item, count, count) <= packed.size ? count : 0};
}

weir_items weir_array_items(const weir_type *type, weir_bytes array) {
    return items_in(type->item, array);
}

void weir_map_items(const weir_type *type, weir_bytes map, weir_items *keys, weir_items *values) {
    *keys = (weir_items){.type = type->key};
    *values = (weir_items){.type = type->item};
    if (map.size < COUNT_SIZE || weir_load_u32(map.data) > map.size - COUNT_SIZE) return;
    size_t keys_size = weir_load_u32(map.data);
    *keys = items_in(type->key, weir_bytes_of(map.data + COUNT_SIZE, keys_size));
    *values = items_in(type->item, weir_bytes_after(map, COUNT_SIZE + keys_size));
    if (keys->count != values->count) keys->count = values->count = 0;
}

weir_value weir_items_get(const weir_items *items, size_t index) {
    assert(!WEIR_SLOW_CHECKS || index < items->count); /* R2 */
    const uint8_t *data = items->packed.data;
    if (data[COUNT_SIZE + index / 8] >> (index % 8) & 1) return weir_null_value();
    const uint8_t *place = data + place_of_item(items->type, items->count, index);
    if (!weir_kind_is_variable(items->type->kind)) return weir_place_load(items->type->kind, place);
    size_t start =
        index ? weir_load_u32(place - 4) : place_of_item(items->type, items->count, items->count);
    size_t end = weir_load_u32(place);
    if (start > end || end > items->packed.size) return weir_null_value();
    return weir_bytes_value(weir_bytes_of(data + start, end - start));
}

weir_value *weir_values_new(weir_scratch *scratch, size_t count) {
    size_t bounded = count < WEIR_SCRATCH_SIZE_LIMIT ? count : WEIR_SCRATCH_SIZE_LIMIT;
    return weir_scratch_alloc(scratch, bounded * sizeof(weir_value));
}

weir_value *weir_items_unpack(weir_scratch *scratch, const weir_items *items, size_t extra) {
    weir_value *values = weir_values_new(scratch, items->count + extra);
    for (size_t i = 0; values && i < items->count; i++) values[i] = weir_items_get(items, i);
    return values;
}

weir_value weir_map_find(const weir_type *type, weir_bytes map, const weir_value *key) {
    weir_items keys;
    weir_items values;
    weir_map_items(type, map, &keys, &values);
    for (size_t low = 0, high = keys.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        weir_value found = weir_items_get(&keys, middle);
        int order = weir_value_compare(type->key, &found, key);
        if (order == 0) return weir_items_get(&values, middle);
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return weir_null_value();
}

/* A merge sort, because qsort is not stable and may allocate. */
static void sort_indexes(const weir_type *type, const weir_value *values, uint32_t *order,
                         uint32_t *spare, size_t count) {
    if (count < 2) return;
    size_t half = count / 2;
    sort_indexes(type, values, order, spare, half);
    sort_indexes(type, values, order + half, spare, count - half);
    memcpy(spare, order, half * sizeof *order);
    for (size_t left = 0, right = half, to = 0; left < half; to++) {
        bool right_first = right < count && weir_value_compare(type, &values[order[right]],
                                                               &values[spare[left]]) < 0;
        order[to] = right_first ? order[right++] : spare[left++];
    }
}

uint32_t *weir_values_order(weir_scratch *scratch, const weir_type *type, const weir_value *values,
                            size_t count) {
    uint32_t *order = weir_scratch_alloc(scratch, (count + count / 2) * sizeof *order);
    if (!order) return NULL;
    for (size_t i = 0; i < count; i++) order[i] = (uint32_t)i;
    sort_indexes(type, values, order, order + count, count);
    return order;
}

bool weir_values_add(weir_scratch *scratch, weir_values *list, weir_value value) {
    if (list->count == list->capacity) {
        size_t capacity = list->capacity ? list->capacity * 2 : 8;
        weir_value *grown = weir_values_new(scratch, capacity);
        if (!grown) return false;
        if (list->count) memcpy(grown, list->items, list->count * sizeof *grown);
        list->items = grown;
        list->capacity = capacity;
    }
    list->items[list->count++] = value;
    return true;
}
