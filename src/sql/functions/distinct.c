/* The aggregate COUNT_DISTINCT. It keeps its values in one of the sets that the state store holds
 * beside the aggregate; the call's `index` says which. A member of the set is the value's 64-bit
 * hash and then its bytes. The call's part of the state holds only the count. In a group that
 * release 0.1 began, what that release kept follows the count (old_distinct.c). */
#include "base/hash.h"
#include "sql/functions/upgrade.h"

#include <math.h>
#include <weir/aggregate.h>

enum { COUNT_SIZE = sizeof(int64_t) };

static bool set_failed(weir_part *part) {
    return weir_scratch_fail(&part->eval->scratch, "%s", weir_buf_message(part->state));
}

static bool recount(weir_part *part) {
    int64_t count = weir_aggregate_set_size(part->state, part->call->index);
    if (weir_buf_status(part->state) != WEIR_OK) return set_failed(part);
    if (part->size > COUNT_SIZE) count += weir_old_distinct_count(part);
    memcpy(part->data, &count, sizeof count);
    return true;
}

static bool add(weir_part *part, const weir_value *args) {
    const weir_type *type = part->call->args[0]->type;
    weir_value value = args[0];
    if (value.is_null) return true;
    if (type->kind == WEIR_TYPE_DOUBLE && isnan(value.real)) value.integer = WEIR_NAN_BITS;
    weir_bytes bytes = weir_value_bytes(type, &value);
    uint64_t hash = weir_hash(bytes, 0);
    if (part->size > COUNT_SIZE && weir_old_distinct_takes(part, hash)) return recount(part);
    uint8_t *member = weir_scratch_alloc(&part->eval->scratch, sizeof hash + bytes.size);
    if (!member) return false;
    memcpy(member, &hash, sizeof hash);
    weir_copy_bytes(member + sizeof hash, bytes.data, bytes.size);
    weir_aggregate_set_add(part->state, part->call->index,
                           &(weir_bytes){member, sizeof hash + bytes.size});
    return recount(part);
}

/* The sets have been united already. */
static bool merge(weir_part *part, weir_bytes other) {
    bool has_old = part->size > COUNT_SIZE || other.size > COUNT_SIZE;
    return (!has_old || weir_old_distinct_merge(part, other)) && recount(part);
}

const weir_fold weir_distinct_fold = {.least_size = COUNT_SIZE,
                                      .has_set = true,
                                      .add = add,
                                      .merge = merge,
                                      .result = weir_count_result};

const weir_function weir_distinct_functions[] = {
    {"COUNT_DISTINCT", "T value", "BIGINT", .fold = &weir_distinct_fold,
     .summary = "How many different values there are."},
    {0}};
