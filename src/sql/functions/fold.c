#include "sql/functions/fold.h"

bool weir_part_damaged(weir_scratch *scratch) {
    return weir_scratch_fail(scratch, "a stored aggregate is damaged, or is from another release");
}

uint8_t *weir_part_splice(weir_part *part, size_t at, size_t removed, size_t added) {
    if (added == removed) return part->data + at;
    size_t total = weir_buf_size(part->state);
    size_t start = (size_t)(part->data - weir_buf_data(part->state));
    bool too_large = total - removed + added > WEIR_VALUE_SIZE_LIMIT;
    uint8_t *state =
        too_large ? NULL
                  : weir_buf_resize(part->state, added > removed ? total - removed + added : total);
    if (!state) {
        weir_scratch_stop(&part->eval->scratch, too_large ? WEIR_TOO_LARGE : WEIR_NO_MEMORY);
        return NULL;
    }
    part->data = state + start;
    memmove(part->data + at + added, part->data + at + removed, total - start - at - removed);
    if (added < removed) weir_buf_resize(part->state, total - removed + added);
    part->size = part->size - removed + added;
    weir_part_set_size(part->data, part->size);
    return part->data + at;
}
