/* Compiles the aggregate calls of a query, and applies them to a group's stored state. The state
 * has one part for each call (functions/fold.h), and this file hands each function its part. expr.h
 * declares these functions. */
#include "base/buf.h"
#include "sql/functions/upgrade.h"

/* The first byte of a state is its version, plus HAS_PIECES while some of it is set aside. */
enum { FIRST_VERSION = 1, STATE_VERSION = 2, HAS_PIECES = 0x80 };

struct weir_aggregates {
    const weir_expr **calls;
    size_t count;
    size_t initial_size;
    size_t set_count;
    bool grows;
};

static void *refuse_on_table(weir_compiler *compiler, const weir_aggregates *aggregates) {
    weir_scratch scratch = {0};
    weir_text names = weir_text_on(&scratch);
    weir_span first = {0};
    for (size_t i = 0; i < aggregates->count; i++) {
        if (weir_fold_of(aggregates->calls[i])->subtract) continue;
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
        all->initial_size += WEIR_PART_HEADER_SIZE + weir_fold_of(call)->least_size;
        if (weir_fold_of(call)->has_set) call->index = all->set_count++;
        all->grows |= weir_fold_of(call)->gather != NULL;
        reversible &= weir_fold_of(call)->subtract != NULL;
    }
    return subtracts && !reversible ? refuse_on_table(compiler, all) : all;
}

const weir_type *weir_aggregates_type(const weir_aggregates *aggregates, size_t index) {
    return aggregates->calls[index]->type;
}

size_t weir_aggregates_set_count(const weir_aggregates *aggregates) {
    return aggregates->set_count;
}

bool weir_aggregates_grow(const weir_aggregates *aggregates) {
    return aggregates->grows;
}

weir_status weir_aggregates_initial(const weir_aggregates *aggregates, weir_buf *state) {
    uint8_t *at = weir_buf_resize(state, aggregates->initial_size);
    if (!at) return weir_buf_status(state);
    memset(at, 0, aggregates->initial_size);
    *at++ = STATE_VERSION;
    for (size_t i = 0; i < aggregates->count; i++) {
        size_t size = weir_fold_of(aggregates->calls[i])->least_size;
        weir_part_set_size(at + WEIR_PART_HEADER_SIZE, size);
        at += WEIR_PART_HEADER_SIZE + size;
    }
    return WEIR_OK;
}

static inline bool take_part(weir_scratch *scratch, size_t least_size, weir_bytes *rest,
                             weir_bytes *part) {
    size_t size = rest->size >= WEIR_PART_HEADER_SIZE ? weir_load_u32(rest->data) : 0;
    if (WEIR_PART_HEADER_SIZE + size > rest->size || size < least_size)
        return weir_part_damaged(scratch);
    *part = weir_bytes_of(rest->data + WEIR_PART_HEADER_SIZE, size);
    *rest = weir_bytes_after(*rest, WEIR_PART_HEADER_SIZE + size);
    return true;
}

/* Replaces a state of the first version with its present form, in `scratch`. */
static bool upgrade(const weir_aggregates *aggregates, weir_scratch *scratch, weir_bytes *state) {
    if (!state->size || state->data[0] != FIRST_VERSION) return weir_part_damaged(scratch);
    weir_bytes rest = weir_bytes_after(*state, 1);
    weir_text upgraded = weir_text_on(scratch);
    weir_text_add_byte(&upgraded, STATE_VERSION);
    for (size_t i = 0; i < aggregates->count; i++) {
        weir_bytes part = {0};
        weir_text_add(&upgraded, &(uint32_t){0}, WEIR_PART_HEADER_SIZE);
        size_t start = upgraded.size;
        if (!take_part(scratch, 0, &rest, &part) ||
            !weir_part_upgrade(aggregates->calls[i], part, &upgraded))
            return false;
        weir_part_set_size(upgraded.data + start, upgraded.size - start);
    }
    *state = weir_text_bytes(&upgraded);
    return !upgraded.failed;
}

static inline bool is_current(weir_bytes state) {
    return state.size && (state.data[0] & ~HAS_PIECES) == STATE_VERSION;
}

/* ---- Editing ---- */

typedef enum edit { ADD, SUBTRACT, MERGE, SET_ASIDE, GATHER } edit;

/* The parts of other states that are still to be read: of one for a merge, or of every piece. */
typedef struct others {
    weir_bytes *rests, *parts;
    size_t count;
} others;

static bool gather_part(weir_part *part, const others *from) {
    uint8_t *own = weir_scratch_alloc(&part->eval->scratch, part->size);
    if (!own) return false;
    from->parts[from->count] = weir_bytes_of(memcpy(own, part->data, part->size), part->size);
    return weir_fold_of(part->call)->gather(part, from->parts, from->count + 1);
}

static inline __attribute__((always_inline)) bool edit_part(weir_part *part, edit kind,
                                                            const others *from) {
    const weir_fold *fold = weir_fold_of(part->call);
    if (kind == ADD || kind == SUBTRACT) {
        weir_value room[WEIR_ARGUMENT_ROOM];
        const weir_value *args =
            part->call->count ? weir_expr_arguments(part->call, part->eval, room) : room;
        return args && (kind == ADD ? fold->add(part, args) : fold->subtract(part, args));
    }
    for (size_t i = 0; i < from->count; i++)
        if (!take_part(&part->eval->scratch, fold->least_size, &from->rests[i], &from->parts[i]))
            return false;
    if (kind == MERGE) return fold->merge(part, from->parts[0]);
    if (!fold->gather) return true;
    return kind == GATHER ? gather_part(part, from)
                          : weir_part_splice(part, 0, part->size, 0) != NULL;
}

/* Reports a failure. If evaluating an argument has already rejected the record, that cause is
 * reported rather than anything that the function then made of the null. */
static weir_status report(const weir_part *part) {
    weir_eval *eval = part->eval;
    if (eval->failure != WEIR_OK && eval->failure != WEIR_FAILED)
        return weir_eval_end(eval, part->state);
    if (part->call) weir_scratch_prefix(&eval->scratch, "%s: ", part->call->ast->text);
    return weir_scratch_report(&eval->scratch, part->state);
}

static inline __attribute__((always_inline)) weir_status
edit_state_as(const weir_aggregates *aggregates, weir_eval *eval, edit kind, const others *from,
              weir_buf *state) {
    weir_scratch *scratch = &eval->scratch;
    size_t size = state->size;
    if (!weir_buf_reserve(state, 0)) return state->status; /* its content is now its own */
    weir_part part = {.eval = eval, .data = state->own, .state = state};
    weir_bytes rest = weir_bytes_of(part.data, size);
    if (!is_current(rest)) {
        if (!upgrade(aggregates, scratch, &rest)) return report(&part);
        if (!(part.data = weir_buf_resize(state, rest.size))) return weir_buf_status(state);
        rest.data = memcpy(part.data, rest.data, rest.size);
    }
    if (kind == SET_ASIDE) part.data[0] |= HAS_PIECES;
    if (kind == GATHER) part.data[0] = STATE_VERSION;
    part.has_pieces = part.data[0] & HAS_PIECES;
    rest = weir_bytes_after(rest, 1);
    for (size_t i = 0; i < aggregates->count; i++) {
        weir_bytes own = {0};
        part.call = aggregates->calls[i];
        if (!take_part(scratch, weir_fold_of(part.call)->least_size, &rest, &own))
            return report(&part);
        part.data += own.data - part.data;
        part.size = own.size;
        if (!edit_part(&part, kind, from)) return report(&part);
        rest.data = part.data + part.size;
    }
    return WEIR_OK;
}

static weir_status edit_state(const weir_aggregates *aggregates, weir_eval *eval, edit kind,
                              const others *from, weir_buf *state) {
    return edit_state_as(aggregates, eval, kind, from, state);
}

/* Nearly every record comes here, so this has a copy of the loop that can only add. */
weir_status weir_aggregates_add(const weir_aggregates *aggregates, weir_eval *eval,
                                weir_buf *state) {
    return edit_state_as(aggregates, eval, ADD, &(others){0}, state);
}

weir_status weir_aggregates_subtract(const weir_aggregates *aggregates, weir_eval *eval,
                                     weir_buf *state) {
    return edit_state(aggregates, eval, SUBTRACT, &(others){0}, state);
}

weir_status weir_aggregates_merge(const weir_aggregates *aggregates, weir_eval *eval,
                                  weir_bytes other, weir_buf *state) {
    if (!is_current(other) && !upgrade(aggregates, &eval->scratch, &other))
        return weir_scratch_report(&eval->scratch, state);
    weir_bytes rest = weir_bytes_after(other, 1);
    weir_status status =
        edit_state(aggregates, eval, MERGE, &(others){&rest, &WEIR_NULL, 1}, state);
    if (status == WEIR_OK)
        *weir_buf_resize(state, weir_buf_size(state)) |= other.data[0] & HAS_PIECES;
    return status;
}

weir_status weir_aggregates_set_aside(const weir_aggregates *aggregates, weir_eval *eval,
                                      weir_buf *state) {
    return edit_state(aggregates, eval, SET_ASIDE, &(others){0}, state);
}

/* Finds where each of the states in `pieces` has its first part; or only counts them. */
static bool split(const weir_aggregates *aggregates, weir_scratch *scratch, weir_bytes pieces,
                  others *out) {
    for (out->count = 0; pieces.size; out->count++) {
        if (!is_current(pieces)) return weir_part_damaged(scratch);
        pieces = weir_bytes_after(pieces, 1);
        if (out->rests) out->rests[out->count] = pieces;
        for (size_t i = 0; i < aggregates->count; i++)
            if (!take_part(scratch, 0, &pieces, &WEIR_NULL)) return false;
    }
    return true;
}

weir_status weir_aggregates_gather(const weir_aggregates *aggregates, weir_eval *eval,
                                   weir_bytes pieces, weir_buf *state) {
    weir_scratch *scratch = &eval->scratch;
    others from = {0};
    if (!split(aggregates, scratch, pieces, &from) ||
        !(from.rests = weir_scratch_alloc(scratch, (2 * from.count + 1) * sizeof(weir_bytes))))
        return weir_scratch_report(scratch, state);
    from.parts = from.rests + from.count;
    split(aggregates, scratch, pieces, &from);
    return edit_state(aggregates, eval, GATHER, &from, state);
}

const weir_value *weir_aggregates_results(const weir_aggregates *aggregates, weir_eval *eval,
                                          weir_bytes state) {
    weir_scratch *scratch = &eval->scratch;
    weir_value *results = weir_values_new(scratch, aggregates->count);
    bool is_whole = state.size && state.data[0] == STATE_VERSION;
    if (!results || (!is_whole && !upgrade(aggregates, scratch, &state))) return NULL;
    state = weir_bytes_after(state, 1);
    for (size_t i = 0; i < aggregates->count; i++) {
        const weir_expr *call = aggregates->calls[i];
        const weir_fold *fold = weir_fold_of(call);
        weir_bytes part = {0};
        if (take_part(scratch, fold->least_size, &state, &part) &&
            fold->result(call, scratch, part, &results[i]))
            continue;
        weir_scratch_prefix(scratch, "%s: ", call->ast->text);
        return NULL;
    }
    return results;
}
