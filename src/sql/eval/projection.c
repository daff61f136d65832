#include "sql/eval/projection.h"

#include "format/packer.h"

typedef enum method { COPY_BYTES, COPY_8, COPY_4, COMPUTE } method;

typedef struct field {
    method how;
    int32_t kind;
    uint32_t place;
    weir_flat_column from;   /* for a copy */
    weir_flat *program;      /* otherwise, */
    const weir_value *value; /* and what it gave for this record */
} field;

struct weir_projection {
    const weir_type *type;
    const weir_expr *const *exprs;
    weir_eval *eval;
    field *fields;
    field **computed; /* ends with NULL */
};

static method method_of(const weir_expr *expr, const weir_eval *eval, field *own) {
    if (!weir_flat_column_find(expr, eval, &own->from) || own->from.kind != own->kind)
        return COMPUTE;
    if (weir_kind_is_variable(own->kind)) return COPY_BYTES;
    return weir_place_size(own->kind) == 8   ? COPY_8
           : weir_place_size(own->kind) == 4 ? COPY_4
                                             : COMPUTE;
}

weir_projection *weir_projection_new(weir_pool *pool, const weir_type *type,
                                     const weir_expr *const *exprs, weir_eval *eval) {
    weir_projection *projection = WEIR_POOL_NEW(pool, weir_projection, 1);
    field *fields = WEIR_POOL_NEW(pool, field, type->field_count);
    field **computed = WEIR_POOL_NEW(pool, field *, type->field_count + 1);
    if (!projection || !fields || !computed) return NULL;
    *projection = (weir_projection){type, exprs, eval, fields, computed};
    for (size_t i = 0; i < type->field_count; i++) {
        field *own = &fields[i];
        own->kind = type->fields[i].type->kind;
        own->place = type->fields[i].place;
        own->how = method_of(exprs[i], eval, own);
        if (own->how != COMPUTE) continue;
        if (!(own->program = weir_flat_new(pool, exprs[i], eval))) return NULL;
        *computed++ = own;
    }
    return projection;
}

/* False if there is no room. */
static inline bool pack_field(weir_packer *to, size_t index, const field *own) {
    const weir_flat_column *from = &own->from;
    weir_bytes bytes;
    if (own->how == COMPUTE) return weir_pack(to, index, own->kind, own->place, own->value);
    if (weir_flat_column_is_null(from) ||
        (own->how == COPY_BYTES && !weir_flat_column_bytes(from, &bytes)))
        weir_pack_null(to, index, own->kind, own->place);
    else if (own->how == COPY_BYTES)
        return weir_pack_bytes(to, own->place, bytes);
    else if (own->how == COPY_8)
        memcpy(to->start + own->place, from->row->data + from->place, 8);
    else
        memcpy(to->start + own->place, from->row->data + from->place, 4);
    return true;
}

static inline bool pack_fields(weir_packer *to, const weir_projection *projection) {
    const field *own = projection->fields;
    for (size_t i = 0, count = projection->type->field_count; i < count; i++, own++)
        if (!pack_field(to, i, own)) return false;
    return true;
}

/* Leaves it to weir_row_write to measure the row, and to grow the buffer or reject the record. */
static __attribute__((noinline)) weir_status write_from_values(const weir_projection *projection,
                                                               weir_buf *out) {
    const weir_type *type = projection->type;
    weir_eval *eval = projection->eval;
    weir_value *values = weir_values_new(&eval->scratch, type->field_count);
    if (!values) return weir_scratch_report(&eval->scratch, out);
    for (size_t i = 0; i < type->field_count; i++) {
        const field *own = &projection->fields[i];
        values[i] = own->how == COMPUTE ? *own->value : weir_expr_value(projection->exprs[i], eval);
    }
    return weir_row_write(type, values, out);
}

weir_status weir_projection_write(weir_projection *projection, weir_buf *out) {
    for (field **each = projection->computed; *each; each++)
        (*each)->value = weir_flat_run((*each)->program);
    weir_packer to;
    if (weir_packer_start_row(&to, projection->type, out) && pack_fields(&to, projection))
        return weir_packer_finish(&to, out);
    return write_from_values(projection, out);
}
