#include "format/row_source.h"

#include "format/packer.h"

enum { BLANK_STEP = 32 }; /* the blank row is padded to a multiple of this, and copied in steps */

/* A field that needs work in each row: it has a value, or else its place holds an end. */
typedef struct field {
    const weir_value *value;
    uint32_t index;
    uint32_t place;
    int32_t kind;
} field;

struct weir_row_source {
    const weir_type *type;
    uint8_t *blank; /* the fixed-size part of a row, with the fields that are always null marked */
    field *fields;
    size_t count;
    weir_value *values; /* scratch, one for each field of the type */
};

weir_row_source *weir_row_source_new(weir_pool *pool, const weir_type *type,
                                     const weir_value *const *values) {
    weir_row_source *source = WEIR_POOL_NEW(pool, weir_row_source, 1);
    if (!source) return NULL;
    *source =
        (weir_row_source){.type = type,
                          .blank = WEIR_POOL_NEW(pool, uint8_t, type->fixed_size + BLANK_STEP),
                          .fields = WEIR_POOL_NEW(pool, field, type->field_count),
                          .values = WEIR_POOL_NEW(pool, weir_value, type->field_count)};
    if (!source->blank || !source->fields || !source->values) return NULL;
    source->blank[0] = WEIR_ROW_VERSION;
    weir_packer to = {source->blank, source->blank + 1, type->fixed_size, 0};
    for (uint32_t i = 0; i < type->field_count; i++) {
        field own = {values[i], i, type->fields[i].place, type->fields[i].type->kind};
        source->values[i] = weir_null_value();
        if (!own.value) weir_pack_null(&to, i, own.kind, own.place);
        if (own.value || weir_kind_is_variable(own.kind)) source->fields[source->count++] = own;
    }
    return source;
}

/* Leaves it to weir_row_write to measure the row, and to grow the buffer or reject the record. */
static __attribute__((noinline)) weir_status write_from_values(const weir_row_source *source,
                                                               weir_buf *out) {
    for (size_t i = 0; i < source->count; i++)
        if (source->fields[i].value)
            source->values[source->fields[i].index] = *source->fields[i].value;
    return weir_row_write(source->type, source->values, out);
}

weir_status weir_row_source_write(const weir_row_source *source, weir_buf *out) {
    size_t fixed_size = source->type->fixed_size;
    weir_packer to;
    if (!weir_packer_start(&to, fixed_size, BLANK_STEP, out)) return write_from_values(source, out);
    const uint8_t *blank = source->blank;
    for (size_t at = 0; at < fixed_size; at += BLANK_STEP)
        memcpy(to.start + at, blank + at, BLANK_STEP);
    const field *own = source->fields;
    for (const field *end = own + source->count; own < end; own++) {
        if (!own->value)
            memcpy(to.start + own->place, &(uint32_t){(uint32_t)to.size}, 4);
        else if (!weir_pack(&to, own->index, own->kind, own->place, own->value))
            return write_from_values(source, out);
    }
    return weir_packer_finish(&to, out);
}
