/* Aggregates that keep some of their values. A part is a list of entries, each a u32 size (all ones
 * for null), an i64 tag, and the value's bytes. */
#include "sql/functions/fold.h"

#include <stdio.h>

enum { HEAD_SIZE = 12, HISTOGRAM_LIMIT = 1000 };
enum { LIST, SET, HISTOGRAM, LARGEST, LARGEST_DISTINCT, SMALLEST, EARLIEST, LATEST };

typedef struct entry {
    weir_value value;
    int64_t tag; /* a HISTOGRAM's count, or the offset of the record */
    size_t at, size;
} entry;

static int variant_of(const weir_expr *call) {
    return ((const weir_function *)call->data)->variant;
}

/* True if the result is all that is kept, rather than one value. */
static bool gives_list(const weir_expr *call) {
    return ((const weir_function *)call->data)->result[1] != 0;
}

static const weir_type *kept_type(const weir_expr *call) {
    return variant_of(call) == HISTOGRAM || !gives_list(call) ? call->args[0]->type
                                                              : call->type->item;
}

/* Moves to the next entry; a zeroed one is before the first. False at the end, or at damage. */
static inline bool next_entry(const weir_type *type, weir_bytes list, entry *item) {
    item->at += item->size;
    item->size = 0;
    if (list.size - item->at < HEAD_SIZE) return false;
    const uint8_t *head = list.data + item->at;
    bool is_null = weir_load_u32(head) == UINT32_MAX;
    size_t size = is_null ? 0 : weir_load_u32(head);
    bool is_variable = weir_kind_is_variable(type->kind);
    if (size > list.size - item->at - HEAD_SIZE ||
        (!is_null && !is_variable && size != weir_slot_size(type->kind)))
        return false;
    memcpy(&item->tag, head + 4, sizeof item->tag);
    if (is_null || is_variable)
        item->value = weir_bytes_value(weir_view(is_null ? NULL : head + HEAD_SIZE, size));
    else
        item->value = weir_slot_load(type->kind, head + HEAD_SIZE);
    item->size = HEAD_SIZE + size;
    return true;
}

static bool next_own(const weir_part *part, entry *item) {
    return next_entry(kept_type(part->call), weir_view(part->data, part->size), item);
}

/* Writes an entry in place of `removed` bytes at `at`. */
static bool put(weir_part *part, size_t at, size_t removed, const entry *item) {
    weir_bytes bytes = item->value.is_null ? weir_view_of("")
                                           : weir_value_bytes(kept_type(part->call), &item->value);
    uint8_t *head = weir_part_splice(part, at, removed, HEAD_SIZE + bytes.size);
    if (!head) return false;
    memcpy(head, &(uint32_t){item->value.is_null ? UINT32_MAX : (uint32_t)bytes.size}, 4);
    memcpy(head + 4, &item->tag, sizeof item->tag);
    memcpy(head + HEAD_SIZE, bytes.data, bytes.size);
    return true;
}

/* The last entry with this value; its size is 0 if there is none. Also counts the entries. */
static entry find_last(const weir_part *part, const weir_value *value, size_t *count) {
    entry found = {0};
    *count = 0;
    for (entry item = {0}; next_own(part, &item); ++*count)
        if (weir_value_equal(kept_type(part->call), &item.value, value)) found = item;
    return found;
}

static bool tally(weir_part *part, const entry *change) {
    size_t count = 0;
    entry found = find_last(part, &change->value, &count);
    if (!found.size)
        return change->tag < 0 || count >= HISTOGRAM_LIMIT || put(part, part->size, 0, change);
    int64_t total = (int64_t)((uint64_t)found.tag + (uint64_t)change->tag);
    memcpy(part->data + found.at + 4, &total, sizeof total);
    return total > 0 || weir_part_splice(part, found.at, found.size, 0);
}

/* Positive if `a` ranks before `b`. Of equals, the one that came first stays first. */
static int rank(const weir_expr *call, const entry *a, const entry *b) {
    int variant = variant_of(call);
    if (variant >= EARLIEST) return variant == EARLIEST ? a->tag < b->tag : a->tag >= b->tag;
    const weir_type *type = kept_type(call);
    if (type->kind != WEIR_TYPE_STRUCT)
        return weir_value_compare(type, &a->value, &b->value) * (variant == SMALLEST ? -1 : 1);
    weir_value first[] = {weir_row_get(type, a->value.bytes, 0),
                          weir_row_get(type, b->value.bytes, 0)};
    return weir_value_compare(type->fields[0].type, &first[0], &first[1]);
}

/* Keeps the best entries, best first. The call's `index` is how many. */
static bool keep_ranked(weir_part *part, const entry *added) {
    size_t limit = part->call->index;
    size_t place = 0;
    entry item = {0};
    for (; next_own(part, &item); place++) {
        int order = rank(part->call, added, &item);
        if (order == 0 && variant_of(part->call) == LARGEST_DISTINCT) return true;
        if (order > 0) break;
    }
    if (place >= limit) return true;
    if (place + 1 == limit) return put(part, item.at, part->size - item.at, added);
    if (!put(part, item.at, 0, added)) return false;
    item.size = 0;
    while (next_own(part, &item) && place < limit) place++;
    return weir_part_splice(part, item.at, part->size - item.at, 0) != NULL;
}

static bool keep(weir_part *part, const entry *added) {
    size_t count = 0;
    switch (variant_of(part->call)) {
    case LIST: return put(part, part->size, 0, added);
    case SET: return find_last(part, &added->value, &count).size || put(part, part->size, 0, added);
    case HISTOGRAM: return tally(part, added);
    default: return keep_ranked(part, added);
    }
}

static bool skips_nulls(const weir_expr *call, const weir_value *args) {
    if (variant_of(call) < EARLIEST) return variant_of(call) > HISTOGRAM;
    size_t last = call->count - 1;
    return !last || call->args[last]->type->kind != WEIR_TYPE_BOOLEAN || args[last].integer;
}

static bool add(weir_part *part, const weir_value *args) {
    const weir_expr *call = part->call;
    entry added = {.value = args[0], .tag = 1};
    if (args[0].is_null && skips_nulls(call, args)) return true;
    if (variant_of(call) == LARGEST && call->count > 2 &&
        !weir_struct_make(&part->eval->scratch, kept_type(call), args, &added.value))
        return false;
    if (variant_of(call) >= EARLIEST) {
        /* Offsets of different partitions do not compare, so what arrives last is never earlier. */
        added.tag = part->eval->offset;
        for (entry item = {0}; next_own(part, &item);)
            if (item.tag > added.tag) added.tag = item.tag;
    }
    return keep(part, &added);
}

static bool subtract(weir_part *part, const weir_value *args) {
    size_t count = 0;
    if (variant_of(part->call) == HISTOGRAM)
        return tally(part, &(entry){.value = args[0], .tag = -1});
    entry found = find_last(part, &args[0], &count);
    return weir_part_splice(part, found.at, found.size, 0) != NULL;
}

/* The values and their tags, in the order of the result. */
static bool unpack(const weir_expr *call, weir_scratch *scratch, weir_bytes list,
                   weir_values *values, weir_values *tags) {
    entry item = {0};
    while (next_entry(kept_type(call), list, &item))
        if (!weir_values_add(scratch, values, item.value) ||
            (tags && !weir_values_add(scratch, tags, weir_integer_value(item.tag))))
            return false;
    for (size_t i = 0; variant_of(call) == LATEST && i < values->count / 2; i++)
        for (weir_values *each = values; each; each = each == values ? tags : NULL) {
            weir_value first = each->items[i];
            each->items[i] = each->items[each->count - 1 - i];
            each->items[each->count - 1 - i] = first;
        }
    return item.at == list.size || weir_part_damaged(scratch);
}

static bool merge(weir_part *part, weir_bytes other) {
    /* A session that grows is merged into an empty state, which needs no searching. */
    if (!part->size || variant_of(part->call) == LIST) {
        uint8_t *at = weir_part_splice(part, part->size, 0, other.size);
        return at && memcpy(at, other.data, other.size);
    }
    weir_values values = {0};
    weir_values tags = {0};
    if (!unpack(part->call, &part->eval->scratch, other, &values, &tags)) return false;
    for (size_t i = 0; i < values.count; i++)
        if (!keep(part, &(entry){.value = values.items[i], .tag = tags.items[i].integer}))
            return false;
    return true;
}

static bool result(const weir_expr *call, weir_scratch *scratch, weir_bytes part, weir_value *out) {
    if (!gives_list(call)) {
        entry only = {.value = weir_null_value()};
        next_entry(call->type, part, &only);
        *out = only.value;
        return only.size == part.size || weir_part_damaged(scratch);
    }
    weir_values values = {0};
    weir_values counts = {0};
    if (!unpack(call, scratch, part, &values, call->type->key ? &counts : NULL)) return false;
    if (call->type->key)
        return weir_map_make(scratch, call->type, values.items, counts.items, values.count, out);
    return weir_array_make(scratch, call->type, values.items, values.count, out);
}

static const weir_type *row_of_arguments(weir_pool *pool, const weir_expr *node) {
    weir_field *fields = WEIR_POOL_NEW(pool, weir_field, node->count);
    for (size_t i = 0; fields && i + 1 < node->count; i++) {
        char name[32] = "sort_col";
        if (i) (void)snprintf(name, sizeof name, "col%zu", i - 1);
        fields[i] = (weir_field){.name = weir_pool_text(pool, name, strlen(name)),
                                 .type = node->args[i]->type};
        if (!fields[i].name) return NULL;
    }
    return fields ? weir_type_struct(pool, fields, node->count - 1) : NULL;
}

/* The arguments after the values are settings, which must be constants. */
static bool bind_ranked(weir_compiler *compiler, weir_expr *node, const weir_expr *const *given) {
    bool has_columns = variant_of(node) == LARGEST && node->count > 2;
    node->index = 1;
    for (size_t i = has_columns ? node->count - 1 : 1; i < node->count; i++) {
        const weir_value *setting = weir_expr_constant(node->args[i]);
        bool is_count = node->args[i]->type->kind == WEIR_TYPE_INT;
        if (!setting || setting->is_null || (is_count && setting->integer < 1)) {
            weir_diag_error(compiler->diag, given[i]->ast->span,
                            "parameter %zu of %s must be a literal constant%s", i + 1,
                            node->ast->text, is_count ? " of 1 or more" : "");
            return false;
        }
        if (is_count) node->index = (size_t)setting->integer;
    }
    if (has_columns)
        node->type =
            weir_node_type(compiler, node->ast,
                           weir_type_array(compiler->pool, row_of_arguments(compiler->pool, node)));
    return node->type != NULL;
}

static const weir_fold reversible = {
    .add = add, .subtract = subtract, .merge = merge, .result = result};
static const weir_fold keeping = {.add = add, .merge = merge, .result = result};

#define RANKED(order) .fold = &keeping, .variant = (order), .bind = bind_ranked

#define BY_OFFSET(name, order, text)                                                               \
    {name, "T value", "T", RANKED(order), .summary = (text)},                                      \
        {name, "T value, BOOLEAN skip_nulls", "T", RANKED(order)},                                 \
        {name, "T value, INTEGER count", "ARRAY<T>", RANKED(order)}, {                             \
        name, "T value, INTEGER count, BOOLEAN skip_nulls", "ARRAY<T>", RANKED(order)              \
    }

const weir_function weir_collecting_functions[] = {
    {"COLLECT_LIST", "T value", "ARRAY<T>", .fold = &reversible, .variant = LIST,
     .summary = "Every value, nulls too, in order of arrival."},
    {"COLLECT_SET", "T value", "ARRAY<T>", .fold = &keeping, .variant = SET,
     .summary = "Each different value, null too, in order of arrival."},
    BY_OFFSET("EARLIEST_BY_OFFSET", EARLIEST,
              "The value that arrived first, or the first `count` values."),
    {"HISTOGRAM", "STRING value", "MAP<STRING, BIGINT>", .fold = &reversible, .variant = HISTOGRAM,
     .summary = "How often each value occurs, null too, for the first 1,000 different values."},
    BY_OFFSET("LATEST_BY_OFFSET", LATEST,
              "The value that arrived last, or the last `count` values."),
    {"MAX", "S value", "S", RANKED(LARGEST),
     .summary = "The largest value; null if there is none."},
    {"MIN", "S value", "S", RANKED(SMALLEST),
     .summary = "The smallest value; null if there is none."},
    {"TOPK", "S value, INTEGER k", "ARRAY<S>", RANKED(LARGEST),
     .summary = "The `k` largest values, largest first. With other columns, each item is a struct "
                "with the fields `sort_col`, `col0`, `col1` and so on."},
    {"TOPK", "S value, ANY other..., INTEGER k", "ARRAY<STRUCT>", RANKED(LARGEST)},
    {"TOPKDISTINCT", "S value, INTEGER k", "ARRAY<S>", RANKED(LARGEST_DISTINCT),
     .summary = "The `k` largest different values, largest first."},
    {0}};
