/* Adds the steps for a query's joins. It gives both sides the same bytes for equal keys, and drops
 * the columns that nothing needs afterwards, so that less is repartitioned and stored. */
#include "format/convert.h"
#include "sql/plan/query.h"

#include <assert.h>

/* One side of a join: the sources `first` to `last`. */
typedef struct side {
    weir_flow flow;
    size_t first, last;
    weir_ast **key;
    bool is_keyed;
    const char *name;
} side;

static bool can_stay(const weir_query_plan *q, const side *s, const weir_type *type) {
    if (!s->is_keyed) return false;
    /* In ksqlDB, PARTITIONS on a query's result is the way to co-partition it with another
     * topic. */
    bool is_widened = s->first == s->last && q->sources[s->first].relation->is_widened;
    return weir_type_equal(s->flow.step->shape.key.columns->fields[0].type, type) &&
           (!is_widened || q->planner->sql->rows);
}

/* Chooses the key encoding for both sides. It prefers one that a side already has, since that side
 * then needs no repartition, and a table's over a stream's, since a table costs more to re-key. */
static weir_encoding choose_encoding(weir_query_plan *q, const side *left, const side *right) {
    const weir_type *type = weir_query_type(q, *right->key);
    bool prefers_right = right->flow.step->shape.is_table && !left->flow.step->shape.is_table;
    if (can_stay(q, left, type) && !prefers_right) return left->flow.step->shape.key;
    if (can_stay(q, right, type)) return right->flow.step->shape.key;
    if (can_stay(q, left, type)) return left->flow.step->shape.key;
    weir_field part = {.name = weir_ast_text(q->cx, *left->key), .type = type};
    return weir_plan_key_encoding(q->planner, &q->writer->target->key, &part, 1,
                                  (*left->key)->span);
}

static bool reads_pseudo(const weir_query_plan *q, const side *s, size_t phase) {
    if (s->first != s->last) return false;
    const weir_query_source *source = &q->sources[s->first];
    for (size_t i = source->relation->info.column_count; i < source->term_count; i++)
        if (q->terms[source->first_term + i].last_use > phase) return true;
    return false;
}

/* `is_buffered`: the join stores this side's records. */
static void prepare(weir_query_plan *q, side *s, const weir_encoding *key, size_t index,
                    bool is_buffered) {
    bool stays = can_stay(q, s, key->columns->fields[0].type) &&
                 weir_keys_alike(&s->flow.step->shape.key, key);
    if (s->flow.step->shape.is_table) {
        if (stays) return;
        weir_plan_step *updates = weir_plan_recode_keys(q->planner, s->flow.step, s->name, key);
        s->flow.step =
            weir_plan_as_table(q->planner, updates, weir_sql_format(q->cx, "%s.table", s->name));
        s->flow.step->relation = s->first == s->last ? q->sources[s->first].relation : NULL;
        s->flow.step->stored = true;
        return;
    }
    weir_work work = {
        .name = s->name, .rekeys = !stays, .keys = s->key, .key = *key, .phase = 2 * index - 1};
    if (!stays || (is_buffered && s->first == s->last) || reads_pseudo(q, s, work.phase))
        s->flow = weir_query_apply(q, s->flow, work, s->first, s->last);
}

static weir_join_options options_for(weir_query_plan *q, const weir_from_item *item,
                                     bool of_streams) {
    static const int32_t types[] = {WEIR_JOIN_INNER, WEIR_JOIN_LEFT, WEIR_JOIN_LEFT,
                                    WEIR_JOIN_OUTER};
    bool swapped = item->join == WEIR_SQL_JOIN_RIGHT;
    weir_join_options options = {.type = types[item->join],
                                 .before_ms = swapped ? item->after.ms : item->before.ms,
                                 .after_ms = swapped ? item->before.ms : item->after.ms,
                                 .grace_ms = item->grace.ms,
                                 .wait_ms = item->wait.ms};
    if (!of_streams || item->grace.given) return options;
    if (2 * item->before.ms < WEIR_DAY_MS) options.grace_ms = WEIR_DAY_MS - 2 * item->before.ms;
    if (item->join != WEIR_SQL_JOIN_INNER && options.grace_ms)
        weir_diag_warn(&q->cx->diag, item->span,
                       "with no GRACE PERIOD, this join waits for late partners for about a day of "
                       "event time before it emits a non-match; add one after WITHIN to wait less");
    return options;
}

static weir_flow join_one(weir_query_plan *q, weir_flow so_far, size_t index, bool is_last) {
    weir_query_source *join = &q->sources[index];
    const weir_from_item *item = &q->syntax->from[index];
    const char *source = join->relation->info.name;
    const char *name =
        weir_query_step_name(q, index == 1 ? "join" : weir_sql_format(q->cx, "join-%s", source));
    side left = {so_far,           0,
                 index - 1,        &join->left,
                 join->left_keyed, weir_sql_format(q->cx, "%s.left", name)};
    side right = {weir_query_read(q, index),
                  index,
                  index,
                  &join->right,
                  join->right_keyed,
                  weir_sql_format(q->cx, "%s.right", name)};
    bool of_streams = !join->relation->info.is_table;
    weir_work work = {.keys = &join->left,
                      .key = choose_encoding(q, &left, &right),
                      .is_last = is_last,
                      .phase = 2 * index};
    if (!join->is_foreign)
        prepare(q, &left, &work.key, index, of_streams || item->wait.ms || item->grace.ms);
    prepare(q, &right, &work.key, index, of_streams);
    /* P1: the join compares the bytes of keys. */
    assert(weir_keys_alike(&right.flow.step->shape.key, &work.key));
    assert(join->is_foreign || weir_keys_alike(&left.flow.step->shape.key, &work.key));

    bool swapped = item->join == WEIR_SQL_JOIN_RIGHT;
    weir_flow flows[] = {swapped ? right.flow : left.flow, swapped ? left.flow : right.flow};
    weir_plan_step *step = weir_plan_step_new(q->planner, WEIR_DO_JOIN, flows[0].step, name);
    step->parents[1] = flows[1].step;
    step->join = options_for(q, item, of_streams);
    step->detail = weir_sql_format(q->cx, "%s = %s", weir_ast_text(q->cx, join->left),
                                   weir_ast_text(q->cx, join->right));
    if (join->is_foreign) step->key = weir_query_key_program(q, step, flows, &work);
    weir_flow joined = weir_query_values(q, step, flows, &work, 0, index);
    if (join->is_foreign) return joined;
    joined.keys = WEIR_NEW(q->cx, weir_ast *, 1);
    joined.keys[0] = weir_query_ref(q, join->key_term, item->span);
    return joined;
}

weir_flow weir_query_join(weir_query_plan *q, bool is_last) {
    for (size_t i = q->source_count - 1; i > 0; i--) {
        const weir_query_source *join = &q->sources[i];
        weir_query_use(q, join->left, join->is_foreign ? 2 * i : 2 * i - 1);
        weir_query_use(q, join->right, 2 * i - 1);
        if (!join->is_foreign && q->terms[join->key_term].last_use)
            weir_query_use(q, q->terms[join->key_term].definition, 2 * i);
    }
    weir_flow flow = weir_query_read(q, 0);
    for (size_t i = 1; i < q->source_count; i++)
        flow = join_one(q, flow, i, is_last && i == q->source_count - 1);
    return flow;
}
