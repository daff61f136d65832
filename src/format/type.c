#include "format/type.h"

#include "format/names.h"

#include <stdio.h>

const weir_type *weir_type_of(int32_t kind) {
#define PLAIN(name) [WEIR_TYPE_##name] = {.kind = WEIR_TYPE_##name }
    static const weir_type plain[] = {{.kind = WEIR_TYPE_NULL},
                                      PLAIN(BOOLEAN),
                                      PLAIN(INT),
                                      PLAIN(BIGINT),
                                      PLAIN(DOUBLE),
                                      PLAIN(DATE),
                                      PLAIN(TIME),
                                      PLAIN(TIMESTAMP),
                                      PLAIN(STRING),
                                      PLAIN(BYTES)};
#undef PLAIN
    return kind >= 0 && kind <= WEIR_TYPE_BYTES && kind != WEIR_TYPE_DECIMAL ? &plain[kind] : NULL;
}

static const weir_type *keep(weir_pool *pool, weir_type type) {
    weir_type *kept = weir_pool_alloc(pool, sizeof type);
    if (kept) *kept = type;
    return kept;
}

/* Named types can double in size at each level, so depth alone would not bound a walk. */
static void count_part(weir_type *whole, const weir_type *part) {
    if (part->depth >= whole->depth) whole->depth = part->depth + 1;
    whole->parts += part->parts + 1;
    if (whole->parts <= WEIR_TYPE_PART_LIMIT) return;
    whole->parts = WEIR_TYPE_PART_LIMIT;
    whole->depth = WEIR_TYPE_DEPTH_LIMIT + 1;
}

const weir_type *weir_type_decimal(weir_pool *pool, int32_t precision, int32_t scale) {
    return keep(pool,
                (weir_type){.kind = WEIR_TYPE_DECIMAL, .precision = precision, .scale = scale});
}

const weir_type *weir_type_array(weir_pool *pool, const weir_type *item) {
    if (!item) return NULL;
    weir_type type = {.kind = WEIR_TYPE_ARRAY, .item = item};
    count_part(&type, item);
    return keep(pool, type);
}

const weir_type *weir_type_map(weir_pool *pool, const weir_type *key, const weir_type *item) {
    if (!key || !item) return NULL;
    weir_type type = {.kind = WEIR_TYPE_MAP, .key = key, .item = item};
    count_part(&type, key);
    count_part(&type, item);
    return keep(pool, type);
}

const weir_type *weir_type_struct(weir_pool *pool, const weir_field *fields, size_t count) {
    weir_field *laid = WEIR_POOL_NEW(pool, weir_field, count);
    if (!laid) return NULL;
    weir_type type = {.kind = WEIR_TYPE_STRUCT, .depth = 1, .fields = laid, .field_count = count};
    type.fixed_size = (uint32_t)(1 + (count + 7) / 8);
    uint32_t previous = 0;
    for (size_t i = 0; i < count; i++) {
        const weir_type *field = fields[i].type;
        const char *given = fields[i].name ? fields[i].name : "";
        const char *name = weir_pool_text(pool, given, strlen(given));
        if (!name || !field) return NULL;
        laid[i] = (weir_field){name,     field,         (uint32_t)strlen(name), type.fixed_size,
                               previous, type.parts + 1};
        if (weir_kind_is_variable(field->kind)) previous = type.fixed_size;
        type.fixed_size += weir_place_size(field->kind);
        count_part(&type, field);
    }
    return weir_type_index_names(pool, &type) ? keep(pool, type) : NULL;
}

bool weir_type_equal(const weir_type *a, const weir_type *b) {
    if (a == b) return true;
    if (a->kind != b->kind || a->precision != b->precision || a->scale != b->scale ||
        a->field_count != b->field_count)
        return false;
    if (a->key && !weir_type_equal(a->key, b->key)) return false;
    for (size_t i = 0; i < a->field_count; i++)
        if (strcmp(a->fields[i].name, b->fields[i].name) != 0 ||
            !weir_type_equal(a->fields[i].type, b->fields[i].type))
            return false;
    return !a->item || weir_type_equal(a->item, b->item);
}

bool weir_type_contains(const weir_type *type, int32_t kind) {
    if (!type) return false;
    for (size_t i = 0; i < type->field_count; i++)
        if (weir_type_contains(type->fields[i].type, kind)) return true;
    return type->kind == kind || weir_type_contains(type->key, kind) ||
           weir_type_contains(type->item, kind);
}

int weir_type_find(const weir_type *row, const char *name) {
    for (size_t i = 0; i < row->field_count; i++)
        if (strcmp(row->fields[i].name, name) == 0) return (int)i;
    return -1;
}

const char *weir_kind_name(int32_t kind) {
    static const char *const names[] = {"NULL",   "BOOLEAN", "INTEGER", "BIGINT",    "DECIMAL",
                                        "DOUBLE", "DATE",    "TIME",    "TIMESTAMP", "STRING",
                                        "BYTES",  "ARRAY",   "MAP",     "STRUCT"};
    return names[kind];
}

void weir_type_print(weir_text *text, const weir_type *type) {
    weir_text_add_string(text, weir_kind_name(type->kind));
    if (type->kind == WEIR_TYPE_DECIMAL) {
        char parameters[32];
        (void)snprintf(parameters, sizeof parameters, "(%d, %d)", type->precision, type->scale);
        weir_text_add_string(text, parameters);
    }
    if (!weir_kind_is_nested(type->kind)) return;
    weir_text_add_byte(text, '<');
    if (type->key) {
        weir_type_print(text, type->key);
        weir_text_add_string(text, ", ");
    }
    if (type->item) weir_type_print(text, type->item);
    for (size_t i = 0; i < type->field_count && !text->failed; i++) {
        weir_text_add_string(text, i ? ", `" : "`");
        weir_text_add_string(text, type->fields[i].name);
        weir_text_add_string(text, "` ");
        weir_type_print(text, type->fields[i].type);
    }
    weir_text_add_byte(text, '>');
}

const char *weir_type_text(const weir_type *type, char out[WEIR_TYPE_TEXT_SIZE]) {
    weir_scratch scratch = {0};
    weir_text text = weir_text_on(&scratch);
    weir_type_print(&text, type);
    weir_text_add_byte(&text, 0);
    const char *whole = text.failed ? weir_kind_name(type->kind) : (const char *)text.data;
    if (snprintf(out, WEIR_TYPE_TEXT_SIZE, "%s", whole) >= WEIR_TYPE_TEXT_SIZE)
        memcpy(out + WEIR_TYPE_TEXT_SIZE - sizeof "...", "...", sizeof "...");
    weir_pool_release(&scratch.pool);
    return out;
}

int32_t weir_type_kind(const weir_type *type) {
    return type ? type->kind : WEIR_TYPE_NULL;
}

weir_status weir_type_describe(const weir_type *type, weir_buf *out) {
    if (!type || !out) return WEIR_INVALID;
    weir_scratch scratch = {0};
    weir_text text = weir_text_on(&scratch);
    weir_type_print(&text, type);
    weir_status status = text.failed ? weir_scratch_report(&scratch, out)
                                     : weir_buf_append(out, text.data, text.size);
    weir_pool_release(&scratch.pool);
    return status;
}
