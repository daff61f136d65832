/* The interface of an aggregate function, which is called a fold here. The stored state of a group
 * is a version byte and then one part for each aggregate call in the query. A part is a u32 size
 * and that many bytes, which only its own fold understands.
 *   F1. `add` fails if the result would not fit its type, so the record is rejected and the group
 *       stays as it was. `subtract` does not check the result's type, because the row has left
 *       the group whether or not the result fits. The state stays exact, and `result` fails until
 *       it fits again. Only a sum beyond the state's own 128 bits makes `subtract` fail. */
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
    bool has_pieces; /* what it collected earlier has been set aside */
} weir_part;

/* These are false on failure, with the cause in `part->eval->scratch`. */
typedef struct weir_fold {
    size_t least_size; /* a part starts as this many zeros */
    bool has_set;      /* one of the aggregate's sets, whose number is the call's `index` */
    bool (*add)(weir_part *part, const weir_value *args);
    bool (*subtract)(weir_part *part, const weir_value *args); /* optional */
    bool (*merge)(weir_part *part, weir_bytes other);
    bool (*result)(const weir_expr *call, weir_scratch *scratch, weir_bytes part, weir_value *out);
    /* For a part that grows with its records, and may be emptied and kept in pieces. It replaces
     * the part with what `pieces`, oldest first, come to. */
    bool (*gather)(weir_part *part, const weir_bytes *pieces, size_t count);
} weir_fold;

static inline const weir_fold *weir_fold_of(const weir_expr *call) {
    return ((const weir_function *)call->data)->fold;
}

static inline int weir_variant_of(const weir_expr *call) {
    return ((const weir_function *)call->data)->variant;
}

/* The `result` of a part that starts with a BIGINT. */
bool weir_count_result(const weir_expr *call, weir_scratch *scratch, weir_bytes part,
                       weir_value *out);

enum { WEIR_PART_HEADER_SIZE = 4 };
/* Writes the size that precedes the part at `part`. */
static inline void weir_part_set_size(uint8_t *part, size_t size) {
    memcpy(part - WEIR_PART_HEADER_SIZE, &(uint32_t){(uint32_t)size}, WEIR_PART_HEADER_SIZE);
}

/* Replaces `removed` bytes at `at` with `added` for the caller to fill, which it returns. */
uint8_t *weir_part_splice(weir_part *part, size_t at, size_t removed, size_t added);
/* Fails `scratch` because a part is not what its function wrote. */
bool weir_part_damaged(weir_scratch *scratch);

/* The bytes that stand for a value that is not null. They may lie in the value itself. */
static inline weir_bytes weir_value_bytes(const weir_type *type, const weir_value *value) {
    if (weir_kind_is_variable(type->kind)) return value->bytes;
    return weir_bytes_of(&value->decimal, weir_place_size(type->kind));
}
#endif
