#include "format/names.h"

#include <utf8proc.h>

static inline int32_t take_upper(weir_bytes *text) {
    int32_t character = text->data[0];
    utf8proc_ssize_t length = 1;
    if (character >= 0x80)
        length = utf8proc_iterate(text->data, (utf8proc_ssize_t)text->size, &character);
    *text = weir_bytes_after(*text, length > 0 ? (size_t)length : 1);
    return character < 0x80 ? weir_ascii_upper(character) : utf8proc_toupper(character);
}

bool weir_names_alike(weir_bytes a, weir_bytes b) {
    while (a.size && b.size)
        if (take_upper(&a) != take_upper(&b)) return false;
    return !a.size && !b.size;
}

/* FNV-1a, over characters instead of bytes. */
uint32_t weir_name_hash(weir_bytes name) {
    uint32_t hash = 2166136261U;
    while (name.size) hash = (hash ^ (uint32_t)take_upper(&name)) * 16777619U;
    return hash ^ hash >> 16;
}

static weir_bytes name_of(const weir_field *field) {
    return weir_bytes_of(field->name, field->name_size);
}

/* The table has open addressing, and is at most half full. Fields that are alike share a hash, so a
 * search meets them in the order of their declaration. */
bool weir_type_index_names(weir_pool *pool, weir_type *type) {
    uint32_t size = 1;
    while (size < 2 * type->field_count) size *= 2;
    uint32_t *table = WEIR_POOL_NEW(pool, uint32_t, size);
    if (!table) return false;
    for (uint32_t i = 0; i < type->field_count; i++) {
        uint32_t at = weir_name_hash(name_of(&type->fields[i]));
        while (table[at & (size - 1)]) at++;
        table[at & (size - 1)] = i + 1;
    }
    type->name_table = table;
    type->name_mask = size - 1;
    return true;
}

weir_match_quality weir_type_match(const weir_type *type, weir_bytes name, size_t *index) {
    weir_match_quality quality = WEIR_MATCH_NONE;
    for (uint32_t at = weir_name_hash(name); type->name_table[at & type->name_mask]; at++) {
        size_t i = type->name_table[at & type->name_mask] - 1;
        if (weir_bytes_equal(name, name_of(&type->fields[i]))) {
            *index = i;
            return WEIR_MATCH_EXACT;
        }
        if (quality || !weir_names_alike(name, name_of(&type->fields[i]))) continue;
        *index = i;
        quality = WEIR_MATCH_BY_CASE;
    }
    return quality;
}
