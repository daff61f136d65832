/* Aggregate functions. A query's state is a version byte, then for each call a u32 size and that
 * many bytes, its part. */
#ifndef WEIR_SQL_FUNCTIONS_FOLD_H
#define WEIR_SQL_FUNCTIONS_FOLD_H
#include "sql/functions/function.h"

/* One call's part of the state. */
typedef struct weir_part {
    const weir_expr *call;
    weir_eval *eval;
    uint8_t *data; /* not aligned */
    size_t size;
    weir_buf *state;
} weir_part;

/* These are false on failure, with the cause in `part->eval->scratch`. */
typedef struct weir_fold {
    size_t fixed_size; /* a part starts as this many zeros; if any, it keeps that size */
    bool (*add)(weir_part *part, const weir_value *args);
    bool (*subtract)(weir_part *part, const weir_value *args); /* optional */
    bool (*merge)(weir_part *part, weir_bytes other);
    bool (*result)(const weir_expr *call, weir_scratch *scratch, weir_bytes part, weir_value *out);
} weir_fold;

/* Replaces `removed` bytes at `at` with `added` for the caller to fill, which it returns. */
uint8_t *weir_part_splice(weir_part *part, size_t at, size_t removed, size_t added);
/* Fails `scratch` because a part is not what its function wrote. */
bool weir_part_damaged(weir_scratch *scratch);

/* The bytes that stand for a value that is not null. They may lie in the value itself. */
static inline weir_bytes weir_value_bytes(const weir_type *type, const weir_value *value) {
    if (weir_kind_is_variable(type->kind)) return value->bytes;
    return weir_view(&value->decimal, weir_slot_size(type->kind));
}
#endif
