/* The aggregates that keep some of their input values, such as COLLECT_LIST, TOPK, HISTOGRAM, MAX
 * and LATEST_BY_OFFSET.
 *
 * Their part of the state is a list of entries. Each is a u32 size (all ones for null), an i64 tag,
 * and the value's bytes. A large list is set aside in pieces, so that an update does not rewrite
 * all of it. An entry with a negative tag then stands for the removal of a value from those
 * pieces. */
#include "sql/functions/fold.h"

#include <stdio.h>

enum { HEAD_SIZE = 12 };
enum { LIST, SET, HISTOGRAM, LARGEST, LARGEST_DISTINCT, SMALLEST, EARLIEST, LATEST };

typedef struct entry {
    weir_value value;
    int64_t tag; /* a HISTOGRAM's count, or the offset of the record */
    size_t at, size;
} entry;

/* True if the result is all that is kept, rather than one value. */
static bool gives_list(const weir_expr *call) {
    return ((const weir_function *)call->data)->result[1] != 0;
}

static const weir_type *kept_type(const weir_expr *call) {
    return weir_variant_of(call) == HISTOGRAM || !gives_list(call) ? call->args[0]->type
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
        (!is_null && !is_variable && size != weir_place_size(type->kind)))
        return false;
    memcpy(&item->tag, head + 4, sizeof item->tag);
    if (is_null || is_variable)
        item->value = weir_bytes_value(weir_bytes_of(is_null ? NULL : head + HEAD_SIZE, size));
    else
        item->value = weir_place_load(type->kind, head + HEAD_SIZE);
    item->size = HEAD_SIZE + size;
    return true;
}

static bool next_own(const weir_part *part, entry *item) {
    return next_entry(kept_type(part->call), weir_bytes_of(part->data, part->size), item);
}

/* Writes an entry in place of `removed` bytes at `at`. */
static bool put(weir_part *part, size_t at, size_t removed, const entry *item) {
    weir_bytes bytes =
        item->value.is_null ? WEIR_EMPTY : weir_value_bytes(kept_type(part->call), &item->value);
    uint8_t *head = weir_part_splice(part, at, removed, HEAD_SIZE + bytes.size);
    if (!head) return false;
    memcpy(head, &(uint32_t){item->value.is_null ? UINT32_MAX : (uint32_t)bytes.size}, 4);
    memcpy(head + 4, &item->tag, sizeof item->tag);
    memcpy(head + HEAD_SIZE, bytes.data, bytes.size);
    return true;
}

/* The last entry with this value and a tag of at least `least`; its size is 0 if there is none. */
static entry find_last(const weir_part *part, const weir_value *value, int64_t least) {
    const weir_type *type = kept_type(part->call);
    entry found = {0};
    for (entry item = {0}; next_entry(type, weir_bytes_of(part->data, part->size), &item);)
        if (item.tag >= least && weir_value_equal(type, &item.value, value)) found = item;
    return found;
}

static bool tally(weir_part *part, const entry *change) {
    entry found = find_last(part, &change->value, INT64_MIN);
    if (!found.size)
        return (change->tag < 0 && !part->has_pieces) || put(part, part->size, 0, change);
    int64_t total = (int64_t)((uint64_t)found.tag + (uint64_t)change->tag);
    memcpy(part->data + found.at + 4, &total, sizeof total);
    return total != 0 || weir_part_splice(part, found.at, found.size, 0);
}

/* Positive if `a` ranks before `b`. Of equals, the one that came first stays first. */
static int rank(const weir_expr *call, const entry *a, const entry *b) {
    int variant = weir_variant_of(call);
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
        if (order == 0 && weir_variant_of(part->call) == LARGEST_DISTINCT) return true;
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
    switch (weir_variant_of(part->call)) {
    case LIST: return put(part, part->size, 0, added);
    case SET: return find_last(part, &added->value, 0).size || put(part, part->size, 0, added);
    case HISTOGRAM: return tally(part, added);
    default: return keep_ranked(part, added);
    }
}

static bool skips_nulls(const weir_expr *call, const weir_value *args) {
    if (weir_variant_of(call) < EARLIEST) return weir_variant_of(call) > HISTOGRAM;
    size_t last = call->count - 1;
    return !last || call->args[last]->type->kind != WEIR_TYPE_BOOLEAN || args[last].integer;
}

static bool add(weir_part *part, const weir_value *args) {
    const weir_expr *call = part->call;
    entry added = {.value = args[0], .tag = 1};
    if (args[0].is_null && skips_nulls(call, args)) return true;
    if (weir_variant_of(call) == LARGEST && call->count > 2 &&
        !weir_struct_make(&part->eval->scratch, kept_type(call), args, &added.value))
        return false;
    if (weir_variant_of(call) >= EARLIEST) {
        /* Offsets of different partitions cannot be compared, so the tag is raised if need be: an
         * entry never ranks as earlier than one that arrived before it. */
        added.tag = part->eval->offset;
        for (entry item = {0}; next_own(part, &item);)
            if (item.tag > added.tag) added.tag = item.tag;
    }
    return keep(part, &added);
}

static bool subtract(weir_part *part, const weir_value *args) {
    entry removal = {.value = args[0], .tag = -1};
    if (weir_variant_of(part->call) == HISTOGRAM) return tally(part, &removal);
    entry found = find_last(part, &args[0], 0);
    if (!found.size && part->has_pieces) return put(part, part->size, 0, &removal);
    return weir_part_splice(part, found.at, found.size, 0) != NULL;
}

/* ---- Many entries at once ---- */

/* The entries of some lists, in order of arrival. */
typedef struct entries {
    weir_value *keys; /* what they are compared by */
    const uint8_t **heads;
    int64_t *tags;
    size_t count;
} entries;

static bool count_entries(const weir_expr *call, weir_scratch *scratch, weir_bytes list,
                          size_t *count, bool *has_removals) {
    entry item = {0};
    for (const weir_type *type = kept_type(call); next_entry(type, list, &item); ++*count)
        *has_removals |= item.tag < 0;
    return item.at == list.size || weir_part_damaged(scratch);
}

static void reverse(entries *all, size_t from) {
    for (size_t i = from, end = all->count; i + 1 < end; i++, end--) {
        weir_value key = all->keys[i];
        const uint8_t *head = all->heads[i];
        int64_t tag = all->tags[i];
        all->keys[i] = all->keys[end - 1];
        all->heads[i] = all->heads[end - 1];
        all->tags[i] = all->tags[end - 1];
        all->keys[end - 1] = key;
        all->heads[end - 1] = head;
        all->tags[end - 1] = tag;
    }
}

static const weir_type *key_type(const weir_expr *call) {
    const weir_type *type = kept_type(call);
    if (weir_variant_of(call) >= EARLIEST) return weir_type_of(WEIR_TYPE_BIGINT);
    return weir_variant_of(call) == LARGEST && call->count > 2 ? type->fields[0].type : type;
}

/* With `in_turn`, each list arrived after those before it, whatever their offsets say. */
static void read_entries(const weir_expr *call, weir_bytes list, bool in_turn, entries *all) {
    const weir_type *type = kept_type(call);
    int variant = weir_variant_of(call);
    size_t first = all->count;
    int64_t least = in_turn && first ? all->tags[first - 1] : INT64_MIN;
    for (entry item = {0}; next_entry(type, list, &item); all->count++) {
        weir_value key = item.value;
        if (variant >= EARLIEST) {
            if (item.tag < least) item.tag = least;
            key = weir_integer_value(item.tag);
        } else if (key_type(call) != type) {
            key = weir_row_get(type, item.value.bytes, 0);
        }
        all->keys[all->count] = key;
        all->heads[all->count] = list.data + item.at;
        all->tags[all->count] = item.tag;
    }
    if (variant == LATEST) reverse(all, first);
}

/* Decides which entries with one value stay, and sets the tags of the others to 0. `run` lists
 * those entries in order of arrival. */
static void settle_equals(int variant, int64_t *tags, const uint32_t *run, size_t count) {
    uint64_t total = 0;
    for (size_t i = count; i-- > 0;) {
        int64_t *tag = &tags[run[i]];
        if (variant == LIST) { /* `total` counts the removals that have yet to find their entry */
            bool stays = *tag > 0 && !total;
            total += *tag < 0 ? 1 : -(uint64_t)(total > 0);
            *tag = stays;
        } else {
            total += (uint64_t)*tag;
            *tag = i || (int64_t)total < 0 ? 0 : variant == HISTOGRAM ? (int64_t)total : 1;
        }
    }
}

/* Replaces `order`, which sorts the entries by key, with those that stay, as they are stored. */
static size_t choose(const weir_expr *call, entries *all, uint32_t *order) {
    int variant = weir_variant_of(call);
    const weir_type *type = key_type(call);
    size_t count = 0;
    if (variant <= HISTOGRAM || variant == LARGEST_DISTINCT)
        for (size_t start = 0, end = 0; start < all->count; start = end) {
            const weir_value *key = &all->keys[order[start]];
            for (end++; end < all->count && weir_value_equal(type, key, &all->keys[order[end]]);)
                end++;
            settle_equals(variant, all->tags, order + start, end - start);
        }
    if (variant <= HISTOGRAM) {
        for (size_t i = 0; i < all->count; i++)
            if (all->tags[i]) order[count++] = (uint32_t)i;
        return count;
    }
    for (size_t i = 0, end = all->count; variant != EARLIEST && i + 1 < end; i++, end--) {
        uint32_t first = order[i];
        order[i] = order[end - 1];
        order[end - 1] = first;
    }
    for (size_t i = 0; i < all->count && count < call->index; i++)
        if (variant != LARGEST_DISTINCT || all->tags[order[i]]) order[count++] = order[i];
    return count;
}

static size_t size_at(const uint8_t *head) {
    return HEAD_SIZE + (weir_load_u32(head) == UINT32_MAX ? 0 : weir_load_u32(head));
}

static bool concatenate(weir_part *part, const weir_bytes *lists, size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++) size += lists[i].size;
    uint8_t *at = weir_part_splice(part, 0, part->size, size);
    for (size_t i = 0; at && i < count; at += lists[i++].size)
        memcpy(at, lists[i].data, lists[i].size);
    return at != NULL;
}

/* Replaces the part with what adding the entries of `lists` one by one would leave, but by sorting,
 * so that it takes n log n. None of them lies in the part. */
static bool combine(weir_part *part, const weir_bytes *lists, size_t list_count, bool in_turn) {
    const weir_expr *call = part->call;
    weir_scratch *scratch = &part->eval->scratch;
    size_t count = 0;
    bool has_removals = false;
    for (size_t i = 0; i < list_count; i++)
        if (!count_entries(call, scratch, lists[i], &count, &has_removals)) return false;
    if (weir_variant_of(call) == LIST && !has_removals) return concatenate(part, lists, list_count);

    entries all = {weir_values_new(scratch, count),
                   weir_scratch_alloc(scratch, count * sizeof *all.heads),
                   weir_scratch_alloc(scratch, count * sizeof *all.tags), 0};
    if (!all.keys || !all.heads || !all.tags) return false;
    for (size_t i = 0; i < list_count; i++) read_entries(call, lists[i], in_turn, &all);
    /* The sort is stable and ascends. Read backwards, it must give the first of equals first. */
    if (weir_variant_of(call) == LARGEST) reverse(&all, 0);
    uint32_t *order = weir_values_order(scratch, key_type(call), all.keys, count);
    if (!order) return false;
    count = choose(call, &all, order);

    size_t size = 0;
    for (size_t i = 0; i < count; i++) size += size_at(all.heads[order[i]]);
    uint8_t *at = weir_part_splice(part, 0, part->size, size);
    for (size_t i = 0; at && i < count; i++) {
        const uint8_t *head = all.heads[order[i]];
        memcpy(at, head, size_at(head));
        memcpy(at + 4, &all.tags[order[i]], sizeof *all.tags);
        at += size_at(head);
    }
    return at != NULL;
}

static bool gather(weir_part *part, const weir_bytes *pieces, size_t count) {
    return combine(part, pieces, count, true);
}

static bool merge(weir_part *part, weir_bytes other) {
    /* A session that grows is merged into an empty state, which needs no searching. */
    if (!part->size) return concatenate(part, &other, 1);
    if (!gives_list(part->call)) {
        entry only = {0};
        return !next_entry(kept_type(part->call), other, &only) || keep_ranked(part, &only);
    }
    uint8_t *own = weir_scratch_alloc(&part->eval->scratch, part->size);
    if (!own) return false;
    weir_bytes lists[] = {weir_bytes_of(memcpy(own, part->data, part->size), part->size), other};
    return combine(part, lists, 2, false);
}

static bool result(const weir_expr *call, weir_scratch *scratch, weir_bytes part, weir_value *out) {
    if (!gives_list(call)) {
        entry only = {.value = weir_null_value()};
        next_entry(call->type, part, &only);
        *out = only.value;
        return only.size == part.size || weir_part_damaged(scratch);
    }
    size_t count = 0;
    if (!count_entries(call, scratch, part, &count, &(bool){false})) return false;
    weir_value *values = weir_values_new(scratch, call->type->key ? 2 * count : count);
    if (!values) return false;
    const weir_type *type = kept_type(call);
    entry item = {0};
    for (size_t i = 0; next_entry(type, part, &item); i++) {
        values[weir_variant_of(call) == LATEST ? count - 1 - i : i] = item.value;
        if (call->type->key) values[count + i] = weir_integer_value(item.tag);
    }
    if (call->type->key)
        return weir_map_make(scratch, call->type, values, values + count, count, out);
    return weir_array_make(scratch, call->type, values, count, out);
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
    bool has_columns = weir_variant_of(node) == LARGEST && node->count > 2;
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
    .add = add, .subtract = subtract, .merge = merge, .result = result, .gather = gather};
static const weir_fold keeping = {.add = add, .merge = merge, .result = result, .gather = gather};
static const weir_fold keeping_one = {.add = add, .merge = merge, .result = result};

#define RANKED(order) .fold = &keeping, .variant = (order), .bind = bind_ranked
#define BEST(order) .fold = &keeping_one, .variant = (order), .bind = bind_ranked

#define BY_OFFSET(name, order, text)                                                               \
    {name, "T value", "T", BEST(order), .summary = (text)},                                        \
        {name, "T value, BOOLEAN skip_nulls", "T", BEST(order)},                                   \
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
     .summary = "How often each value occurs, null too."},
    BY_OFFSET("LATEST_BY_OFFSET", LATEST,
              "The value that arrived last, or the last `count` values."),
    {"MAX", "S value", "S", BEST(LARGEST), .summary = "The largest value; null if there is none."},
    {"MIN", "S value", "S", BEST(SMALLEST),
     .summary = "The smallest value; null if there is none."},
    {"TOPK", "S value, INTEGER k", "ARRAY<S>", RANKED(LARGEST),
     .summary = "The `k` largest values, largest first. With other columns, each item is a struct "
                "with the fields `sort_col`, `col0`, `col1` and so on."},
    {"TOPK", "S value, ANY other..., INTEGER k", "ARRAY<STRUCT>", RANKED(LARGEST)},
    {"TOPKDISTINCT", "S value, INTEGER k", "ARRAY<S>", RANKED(LARGEST_DISTINCT),
     .summary = "The `k` largest different values, largest first."},
    {0}};
