#include "sql/functions/fold.h"

enum { STATE_VERSION = 1, SIZE_SIZE = 4 };

struct weir_aggregates {
    const weir_expr **calls;
    size_t count;
    size_t initial_size;
};

static const weir_fold *fold_of(const weir_expr *call) {
    return ((const weir_function *)call->data)->fold;
}

static void *refuse_on_table(weir_compiler *compiler, const weir_aggregates *aggregates) {
    weir_scratch scratch = {0};
    weir_text names = weir_text_on(&scratch);
    weir_span first = {0};
    for (size_t i = 0; i < aggregates->count; i++) {
        if (fold_of(aggregates->calls[i])->subtract) continue;
        if (names.size)
            weir_text_add_string(&names, ", ");
        else
            first = aggregates->calls[i]->ast->span;
        weir_text_add_string(&names, aggregates->calls[i]->ast->text);
    }
    weir_diag_error(compiler->diag, first,
                    "%.*s cannot be applied to a table source, only to a stream", (int)names.size,
                    (const char *)weir_text_bytes(&names).data);
    weir_pool_release(&scratch.pool);
    return weir_diag_help(compiler->diag,
                          "when a row changes, its old value must be taken out again; COUNT, SUM, "
                          "AVG, STDDEV_SAMPLE, COLLECT_LIST and HISTOGRAM can do that");
}

const weir_aggregates *weir_aggregates_compile(weir_compiler *compiler,
                                               const weir_ast *const *calls, size_t count,
                                               bool subtracts) {
    weir_aggregates *all = WEIR_POOL_NEW(compiler->pool, weir_aggregates, 1);
    if (!all || !(all->calls = WEIR_POOL_NEW(compiler->pool, const weir_expr *, count)))
        return weir_diag_no_memory(compiler->diag);
    all->count = count;
    all->initial_size = 1;
    bool reversible = true;
    for (size_t i = 0; i < count; i++) {
        weir_expr *call = weir_node_of(compiler, calls[i]);
        if (!call || !weir_call_resolve(compiler, call, WEIR_FUNCTION_AGGREGATE)) return NULL;
        all->calls[i] = call;
        all->initial_size += SIZE_SIZE + fold_of(call)->fixed_size;
        reversible &= fold_of(call)->subtract != NULL;
    }
    return subtracts && !reversible ? refuse_on_table(compiler, all) : all;
}

const weir_type *weir_aggregates_type(const weir_aggregates *aggregates, size_t index) {
    return aggregates->calls[index]->type;
}

static void set_size(uint8_t *part, size_t size) {
    memcpy(part - SIZE_SIZE, &(uint32_t){(uint32_t)size}, SIZE_SIZE);
}

weir_status weir_aggregates_initial(const weir_aggregates *aggregates, weir_buf *state) {
    uint8_t *at = weir_buf_resize(state, aggregates->initial_size);
    if (!at) return weir_buf_status(state);
    memset(at, 0, aggregates->initial_size);
    *at++ = STATE_VERSION;
    for (size_t i = 0; i < aggregates->count; i++) {
        size_t size = fold_of(aggregates->calls[i])->fixed_size;
        set_size(at + SIZE_SIZE, size);
        at += SIZE_SIZE + size;
    }
    return WEIR_OK;
}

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
    set_size(part->data, part->size);
    return part->data + at;
}

static bool take_version(weir_scratch *scratch, weir_bytes *state) {
    if (!state->size || state->data[0] != STATE_VERSION) return weir_part_damaged(scratch);
    *state = weir_view_from(*state, 1);
    return true;
}

static inline bool take_part(weir_scratch *scratch, const weir_expr *call, weir_bytes *rest,
                             weir_bytes *part) {
    size_t fixed_size = fold_of(call)->fixed_size;
    size_t size = rest->size >= SIZE_SIZE ? weir_load_u32(rest->data) : 0;
    if (SIZE_SIZE + size > rest->size || (fixed_size && size != fixed_size))
        return weir_part_damaged(scratch);
    *part = weir_view(rest->data + SIZE_SIZE, size);
    *rest = weir_view_from(*rest, SIZE_SIZE + size);
    return true;
}

typedef enum edit { ADD, SUBTRACT, MERGE } edit;

static bool edit_part(weir_part *part, edit kind, weir_bytes *other) {
    const weir_fold *fold = fold_of(part->call);
    if (kind == MERGE) {
        weir_bytes other_part = {0};
        return take_part(&part->eval->scratch, part->call, other, &other_part) &&
               fold->merge(part, other_part);
    }
    weir_value room[WEIR_ARGUMENT_ROOM];
    const weir_value *args = weir_expr_arguments(part->call, part->eval, room);
    return args && (kind == ADD ? fold->add(part, args) : fold->subtract(part, args));
}

static weir_status edit_state(const weir_aggregates *aggregates, weir_eval *eval, edit kind,
                              weir_bytes other, weir_buf *state) {
    weir_scratch *scratch = &eval->scratch;
    size_t size = weir_buf_size(state);
    weir_part part = {.eval = eval, .data = weir_buf_resize(state, size), .state = state};
    if (!part.data) return weir_buf_status(state);
    weir_bytes rest = weir_view(part.data, size);
    if (!take_version(scratch, &rest) || (kind == MERGE && !take_version(scratch, &other)))
        return weir_scratch_report(scratch, state);
    for (size_t i = 0; i < aggregates->count; i++) {
        weir_bytes own = {0};
        part.call = aggregates->calls[i];
        if (!take_part(scratch, part.call, &rest, &own)) return weir_scratch_report(scratch, state);
        part.data += own.data - part.data;
        part.size = own.size;
        if (!edit_part(&part, kind, &other)) return weir_scratch_report(scratch, state);
        rest.data = part.data + part.size;
    }
    return WEIR_OK;
}

weir_status weir_aggregates_add(const weir_aggregates *aggregates, weir_eval *eval,
                                weir_buf *state) {
    return edit_state(aggregates, eval, ADD, weir_view(NULL, 0), state);
}

weir_status weir_aggregates_subtract(const weir_aggregates *aggregates, weir_eval *eval,
                                     weir_buf *state) {
    return edit_state(aggregates, eval, SUBTRACT, weir_view(NULL, 0), state);
}

weir_status weir_aggregates_merge(const weir_aggregates *aggregates, weir_eval *eval,
                                  weir_bytes other, weir_buf *state) {
    return edit_state(aggregates, eval, MERGE, other, state);
}

const weir_value *weir_aggregates_results(const weir_aggregates *aggregates, weir_eval *eval,
                                          weir_bytes state) {
    weir_scratch *scratch = &eval->scratch;
    weir_value *results = weir_values_new(scratch, aggregates->count);
    if (!results || !take_version(scratch, &state)) return NULL;
    for (size_t i = 0; i < aggregates->count; i++) {
        const weir_expr *call = aggregates->calls[i];
        weir_bytes part = {0};
        if (!take_part(scratch, call, &state, &part) ||
            !fold_of(call)->result(call, scratch, part, &results[i]))
            return NULL;
    }
    return results;
}
