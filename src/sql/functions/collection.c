/* The scalar functions on arrays and maps, such as ARRAY_CONTAINS, SLICE and MAP_KEYS. */
#include "sql/eval/coerce.h"
#include "sql/functions/function.h"

#include <sys/param.h>

enum { SERIES_LIMIT = 1000000 };

/* A null array has no items. */
static weir_items items_of(const weir_call *call, size_t argument) {
    const weir_value *array = &call->args[argument];
    return weir_array_items(weir_call_type(call, argument),
                            array->is_null ? WEIR_NULL : array->bytes);
}

static bool add_items(weir_scratch *scratch, weir_values *list, const weir_items *items) {
    for (size_t i = 0; i < items->count; i++)
        if (!weir_values_add(scratch, list, weir_items_get(items, i))) return false;
    return true;
}

static bool gather(const weir_call *call, weir_values *list) {
    for (size_t i = 0; i < call->count; i++) {
        weir_items items = items_of(call, i);
        if (!add_items(call->scratch, list, &items)) return false;
    }
    return true;
}

static bool concatenate(const weir_call *call, weir_value *out) {
    weir_values all = {0};
    if (call->args[0].is_null && call->args[1].is_null) return true;
    return gather(call, &all) && weir_give_array(call, &all, out);
}

enum { IN_ANY, IN_FIRST_ONLY, IN_BOTH };

/* Sorts the items of all the arrays together, to find where each value is first and last. */
static bool combine_sets(const weir_call *call, weir_value *out) {
    const weir_type *type = call->expr->type->item;
    size_t first_count = items_of(call, 0).count;
    weir_values all = {0};
    if (!gather(call, &all)) return false;
    const uint32_t *order = weir_values_order(call->scratch, type, all.items, all.count);
    bool *kept = weir_scratch_alloc(call->scratch, all.count);
    if (!order || !kept) return false;
    memset(kept, 0, all.count);
    for (size_t start = 0, end = 0; start < all.count; start = end) {
        while (end < all.count &&
               weir_value_equal(type, &all.items[order[start]], &all.items[order[end]]))
            end++;
        bool in_second = order[end - 1] >= first_count;
        kept[order[start]] = call->variant == IN_ANY || (order[start] < first_count &&
                                                         in_second == (call->variant == IN_BOTH));
    }
    size_t count = 0;
    for (size_t i = 0; i < all.count; i++)
        if (kept[i]) all.items[count++] = all.items[i];
    all.count = count;
    return weir_give_array(call, &all, out);
}

static bool contains(const weir_call *call, weir_value *out) {
    weir_items items = items_of(call, 0);
    *out = weir_integer_value(false);
    for (size_t i = 0; i < items.count && !out->integer; i++) {
        weir_value item = weir_items_get(&items, i);
        out->integer = weir_value_equal(items.type, &item, &call->args[1]);
    }
    return true;
}

static bool without(const weir_call *call, weir_value *out) {
    weir_items items = items_of(call, 0);
    weir_values kept = {0};
    for (size_t i = 0; i < items.count; i++) {
        weir_value item = weir_items_get(&items, i);
        if (!weir_value_equal(items.type, &item, &call->args[1]) &&
            !weir_values_add(call->scratch, &kept, item))
            return false;
    }
    return call->args[0].is_null || weir_give_array(call, &kept, out);
}

static bool join(const weir_call *call, weir_value *out) {
    weir_items items = items_of(call, 0);
    weir_value delimiter = call->count > 1 ? call->args[1] : weir_bytes_value(weir_bytes_text(","));
    weir_text text = weir_text_on(call->scratch);
    for (size_t i = 0; i < items.count && !text.failed; i++) {
        weir_value item = weir_items_get(&items, i);
        if (i && !delimiter.is_null)
            weir_text_add(&text, delimiter.bytes.data, delimiter.bytes.size);
        weir_cast_print(&text, items.type, &item);
    }
    return call->args[0].is_null || weir_give_text(out, &text);
}

static bool length(const weir_call *call, weir_value *out) {
    return weir_give(out, weir_integer_value((int64_t)items_of(call, 0).count));
}

static bool extreme(const weir_call *call, weir_value *out) {
    weir_items items = items_of(call, 0);
    for (size_t i = 0; i < items.count; i++) {
        weir_value item = weir_items_get(&items, i);
        weir_keep_extreme(items.type, call->variant, &item, out);
    }
    return true;
}

static bool sort(const weir_call *call, weir_value *out) {
    weir_bytes direction = call->count > 1 ? call->args[1].bytes : weir_bytes_text("ASC");
    bool descending = weir_is_word(direction, "DESC") || weir_is_word(direction, "DESCENDING");
    if (!descending && !weir_is_word(direction, "ASC") && !weir_is_word(direction, "ASCENDING"))
        return weir_scratch_fail(call->scratch, "the direction is ASC or DESC, not \"%.*s\"",
                                 WEIR_EXCERPT(direction));
    weir_items items = items_of(call, 0);
    weir_value *values = weir_items_unpack(call->scratch, &items, items.count);
    const uint32_t *order =
        values ? weir_values_order(call->scratch, items.type, values, items.count) : NULL;
    if (!order) return false;
    size_t present = items.count;
    while (present && values[order[present - 1]].is_null) present--;
    weir_value *sorted = values + items.count;
    for (size_t i = 0; i < items.count; i++)
        sorted[i] = values[order[descending && i < present ? present - 1 - i : i]];
    return weir_array_make(call->scratch, call->expr->type, sorted, items.count, out);
}

static bool slice(const weir_call *call, weir_value *out) {
    weir_items items = items_of(call, 0);
    int64_t from = call->args[1].is_null ? 0 : call->args[1].integer - 1;
    int64_t to = call->args[2].is_null ? (int64_t)items.count : call->args[2].integer;
    if (call->args[0].is_null || from < 0 || from > to || to > (int64_t)items.count) return true;
    const weir_value *values = weir_items_unpack(call->scratch, &items, 0);
    return values && weir_array_make(call->scratch, call->expr->type, values + from,
                                     (size_t)(to - from), out);
}

static bool series(const weir_call *call, weir_value *out) {
    weir_decimal start = call->args[0].integer;
    weir_decimal distance = call->args[1].integer - start;
    int64_t step = distance < 0 ? -1 : 1;
    if (call->count > 2) step = call->args[2].integer;
    if (!step || (distance && (distance < 0) != (step < 0)))
        return weir_scratch_fail(call->scratch, "the step does not lead from the start to the end");
    if (distance / step >= SERIES_LIMIT)
        return weir_scratch_reject(call->scratch, "a series may have %d items", SERIES_LIMIT);
    size_t count = (size_t)(distance / step) + 1;
    weir_value *values = weir_values_new(call->scratch, count);
    if (!values) return false;
    for (size_t i = 0; i < count; i++)
        values[i] = weir_integer_value((int64_t)(start + (weir_decimal)i * step));
    return weir_array_make(call->scratch, call->expr->type, values, count, out);
}

static bool as_map(const weir_call *call, weir_value *out) {
    weir_items keys = items_of(call, 0);
    size_t value_count = items_of(call, 1).count;
    weir_values all = {0};
    size_t count = MIN(keys.count, value_count);
    return gather(call, &all) && weir_map_make(call->scratch, call->expr->type, all.items,
                                               count ? all.items + keys.count : NULL, count, out);
}

/* Adds the entries of a map argument, unless it is null. */
static bool add_entries(const weir_call *call, size_t argument, weir_values *keys,
                        weir_values *values) {
    weir_items parts[2];
    if (call->args[argument].is_null) return true;
    weir_map_items(weir_call_type(call, argument), call->args[argument].bytes, &parts[0],
                   &parts[1]);
    return add_items(call->scratch, keys, &parts[0]) && add_items(call->scratch, values, &parts[1]);
}

enum { KEYS, VALUES };

static bool map_part(const weir_call *call, weir_value *out) {
    weir_values parts[2] = {0};
    return add_entries(call, 0, &parts[KEYS], &parts[VALUES]) &&
           weir_give_array(call, &parts[call->variant], out);
}

static bool map_union(const weir_call *call, weir_value *out) {
    weir_values keys = {0};
    weir_values values = {0};
    if (call->args[0].is_null && call->args[1].is_null) return true;
    return add_entries(call, 0, &keys, &values) && add_entries(call, 1, &keys, &values) &&
           weir_map_make(call->scratch, call->expr->type, keys.items, values.items, keys.count,
                         out);
}

static bool entries(const weir_call *call, weir_value *out) {
    weir_values keys = {0};
    weir_values values = {0};
    if (!add_entries(call, 0, &keys, &values)) return false;
    for (size_t i = 0; i < keys.count; i++)
        if (!weir_struct_make(call->scratch, call->expr->type->item,
                              (weir_value[]){keys.items[i], values.items[i]}, &keys.items[i]))
            return false;
    return weir_give_array(call, &keys, out);
}

static bool bind_entries(weir_compiler *compiler, weir_expr *node, const weir_expr *const *given) {
    (void)given;
    const weir_type *map = node->args[0]->type;
    weir_field fields[] = {{.name = "K", .type = map->key}, {.name = "V", .type = map->item}};
    node->type = weir_node_type(
        compiler, node->ast,
        weir_type_array(compiler->pool, weir_type_struct(compiler->pool, fields, 2)));
    return node->type != NULL;
}

const weir_function weir_collection_functions[] = {
    {"ARRAY_CONCAT", "ARRAY<T> a, ARRAY<T> b", "ARRAY<T>", concatenate, .takes_nulls = true,
     .summary = "The items of `a`, then those of `b`. Null only if both are."},
    {"ARRAY_CONTAINS", "ARRAY<T> array, T item", "BOOLEAN", contains, .takes_nulls = true,
     .summary = "Whether it has the item, which may be null. False for a null array."},
    {"ARRAY_DISTINCT", "ARRAY<T> array", "ARRAY<T>", combine_sets, .variant = IN_ANY,
     .summary = "The first of each item, in order."},
    {"ARRAY_EXCEPT", "ARRAY<T> a, ARRAY<T> b", "ARRAY<T>", combine_sets, .variant = IN_FIRST_ONLY,
     .summary = "The distinct items of `a` that are not in `b`."},
    {"ARRAY_INTERSECT", "ARRAY<T> a, ARRAY<T> b", "ARRAY<T>", combine_sets, .variant = IN_BOTH,
     .summary = "The distinct items of `a` that are also in `b`."},
    {"ARRAY_JOIN", "ARRAY<S> array", "STRING", join,
     .summary =
         "The items as text, with commas or `delimiter` between them. A null item is `null`."},
    {"ARRAY_JOIN", "ARRAY<S> array, STRING delimiter", "STRING", join, .takes_nulls = true},
    {"ARRAY_LENGTH", "ARRAY<T> array", "INTEGER", length, .summary = "How many items it has."},
    {"ARRAY_MAX", "ARRAY<S> array", "S", extreme, .variant = 1,
     .summary = "The largest item that is not null."},
    {"ARRAY_MIN", "ARRAY<S> array", "S", extreme, .variant = -1,
     .summary = "The smallest item that is not null."},
    {"ARRAY_REMOVE", "ARRAY<T> array, T item", "ARRAY<T>", without, .takes_nulls = true,
     .summary = "Without the items that equal `item`, which may be null."},
    {"ARRAY_SORT", "ARRAY<S> array", "ARRAY<S>", sort,
     .summary = "In ascending order, or descending with `'DESC'`. Nulls go last."},
    {"ARRAY_SORT", "ARRAY<S> array, STRING direction", "ARRAY<S>", .call = sort},
    {"ARRAY_UNION", "ARRAY<T> a, ARRAY<T> b", "ARRAY<T>", combine_sets, .variant = IN_ANY,
     .summary = "The distinct items of both."},
    {"AS_MAP", "ARRAY<K> keys, ARRAY<T> values", "MAP<K, T>", as_map,
     .summary = "Pairs the keys with the values, as far as both go."},
    {"ENTRIES", "MAP<K, T> map, BOOLEAN sorted", "ARRAY<STRUCT<K, V>>", entries,
     .bind = bind_entries,
     .summary = "The entries, always in order of key, as structs with the fields K and V."},
    {"GENERATE_SERIES", "INTEGER start, INTEGER end", "ARRAY<INTEGER>", series,
     .summary = "The numbers from `start` to `end`, both included; at most a million."},
    {"GENERATE_SERIES", "INTEGER start, INTEGER end, INTEGER step", "ARRAY<INTEGER>",
     .call = series},
    {"GENERATE_SERIES", "BIGINT start, BIGINT end", "ARRAY<BIGINT>", .call = series},
    {"GENERATE_SERIES", "BIGINT start, BIGINT end, BIGINT step", "ARRAY<BIGINT>", .call = series},
    {"MAP_KEYS", "MAP<K, T> map", "ARRAY<K>", map_part, .variant = KEYS,
     .summary = "The keys, in order."},
    {"MAP_UNION", "MAP<K, T> a, MAP<K, T> b", "MAP<K, T>", map_union, .takes_nulls = true,
     .summary = "The entries of both; `b` wins a shared key. Null only if both are."},
    {"MAP_VALUES", "MAP<K, T> map", "ARRAY<T>", map_part, .variant = VALUES,
     .summary = "The values, in order of key."},
    {"SLICE", "ARRAY<T> array, INTEGER first, INTEGER last", "ARRAY<T>", slice, .takes_nulls = true,
     .summary = "The items `first` to `last`, counted from 1. A null bound is that end. Null if a "
                "bound lies outside the array."},
    {0}};
