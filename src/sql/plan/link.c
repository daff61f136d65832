/* Connects the planned statements to each other, once the whole script is known. A query reads
 * another's result directly, without going through its topic, unless something else may write to
 * that topic too. A plan for files (`rows`) has no topics to go through, so there a source is
 * merged with everything that the script writes to its topic. */
#include "sql/plan/planner.h"

#include <assert.h>

static const char *step_name(weir_planner *p, const weir_relation *r, const char *suffix) {
    return weir_sql_format(p->cx, "%s.%s", r->info.name, suffix);
}

/* `first` may be NULL. */
static weir_plan_step *merge(weir_planner *p, weir_plan_step *first, weir_plan_step *second,
                             const char *name) {
    if (!first) return second;
    assert(weir_keys_alike(&first->shape.key, &second->shape.key)); /* P1 */
    weir_plan_step *both =
        weir_plan_step_new(p, WEIR_DO_MERGE, weir_plan_as_stream(p, first), name);
    both->parents[1] = weir_plan_as_stream(p, second);
    return both;
}

static weir_plan_step *with_key(weir_planner *p, weir_plan_step *step, const char *name,
                                const weir_encoding *key) {
    if (weir_keys_alike(&step->shape.key, key)) return step;
    return weir_plan_recode_keys(p, step, weir_sql_format(p->cx, "%s.recode-key", name), key);
}

/* If `r` is a table but `step` had to become a stream on the way, this makes it a table again. */
static weir_plan_step *as_kind_of(weir_planner *p, weir_plan_step *step, weir_relation *r,
                                  const char *suffix) {
    if (!r->info.is_table || step->shape.is_table) return step;
    weir_plan_step *table = weir_plan_as_table(p, step, step_name(p, r, suffix));
    table->relation = r;
    table->stored = r->is_read;
    return table;
}

static void link_writers(weir_planner *p, weir_relation *r) {
    weir_plan_step *all = NULL;
    for (size_t i = 0; i < p->writer_count; i++) {
        const weir_planned_query *writer = p->writers[i];
        if (writer->is_dropped || writer->target != r) continue;
        all = merge(p, all, with_key(p, writer->output, writer->name, &r->shape.key),
                    weir_sql_format(p->cx, "%s.merge", writer->name));
    }
    if (!all) return;
    if (r->info.timestamp_column >= 0 && (!r->is_declared || p->sql->rows)) {
        all = weir_plan_step_new(p, WEIR_DO_RETIME, weir_plan_as_stream(p, all),
                                 step_name(p, r, "timestamp"));
        all->relation = r;
        all->detail = r->time.name;
        all = as_kind_of(p, all, r, "retimed");
    }
    for (size_t i = 0; i < r->info.column_count; i++) r->used[i] = true;
    all->stored |= r->is_stored;
    r->written = all;
    r->sink = weir_plan_step_new(p, WEIR_DO_SINK, all, step_name(p, r, "sink"));
    r->sink->relation = r;
    WEIR_APPEND(p->cx, weir_relation *, p->sql->results, p->sql->result_count, r);
}

/* Adds a step that gives what `r` would read from its topic, if the results of `writer` had been
 * written there. */
static weir_plan_step *bridge(weir_planner *p, weir_relation *r, weir_relation *writer) {
    if (r->info.window != writer->info.window || r->info.window_ms != writer->info.window_ms)
        weir_refuse(p->cx, r->span, "give it the same WINDOW_TYPE and WINDOW_SIZE",
                    "%s reads the topic of %s, but they are not windowed alike", r->info.name,
                    writer->info.name);
    const char *name = weir_sql_format(p->cx, "%s.via-%s", r->info.name, writer->info.name);
    weir_plan_step *step =
        weir_plan_step_new(p, WEIR_DO_RECODE, weir_plan_as_stream(p, writer->written), name);
    step->relation = r;
    step->writer = writer;
    step->shape = r->shape;
    step->shape.is_table = false;
    return step;
}

static void link_source(weir_planner *p, weir_relation *r) {
    weir_plan_step *flow = weir_plan_step_new(p, WEIR_DO_SOURCE, NULL, r->info.name);
    flow->relation = r;
    flow->shape = r->shape;
    r->info.step = flow->name;
    WEIR_APPEND(p->cx, weir_relation *, p->sql->sources, p->sql->source_count, r);
    weir_plan_step *source = flow;
    for (size_t i = 0; i < p->sql->result_count; i++) {
        weir_relation *writer = p->sql->results[i];
        if (!weir_same(writer->info.topic, r->info.topic)) continue;
        r->info.is_optional = true;
        writer->info.is_final = false;
        if (!p->sql->rows) continue;
        source->shape.is_table = false;
        flow = merge(p, flow, writer == r ? r->written : bridge(p, r, writer),
                     weir_sql_format(p->cx, "%s.with-%s", r->info.name, writer->info.name));
    }
    r->flow = as_kind_of(p, flow, r, "table");
}

/* The columns that a stream or table had before it was replaced, taken from what it is now. */
static void link_replaced(weir_planner *p, weir_relation *old, size_t number) {
    weir_relation *now = old->successor;
    const char *name = weir_sql_format(p->cx, "%s.before-%zu", old->info.name, number);
    weir_plan_step *step = weir_plan_step_new(p, WEIR_DO_READ, NULL, NULL);
    step->relation = now;
    step->shape = now->shape;
    if (!weir_type_equal(old->info.row_type, now->info.row_type)) {
        step = weir_plan_step_new(p, WEIR_DO_MAP, step, name);
        step->shape.row = step->value_type = old->info.row_type;
        step->shape.filled = old->used;
        step->values = WEIR_NEW(p->cx, const weir_expr *, old->info.column_count);
    }
    for (size_t i = 0; i < old->info.column_count; i++) {
        size_t column = (size_t)weir_type_find(now->info.row_type, old->columns[i].name);
        now->used[column] |= old->used[i];
        if (!step->values) continue;
        weir_ast *ref = weir_plan_ref(p, WEIR_INPUT_LEFT, now->info.row_type, column);
        step->values[i] = weir_plan_compile(p, ref);
    }
    step = with_key(p, step, name, &old->shape.key);
    old->flow = as_kind_of(p, step, old, weir_sql_format(p->cx, "table-%zu", number));
}

static void mark_what_is_read(weir_planner *p) {
    for (size_t i = 0; i < p->writer_count; i++) {
        const weir_planned_query *writer = p->writers[i];
        for (size_t j = 0; j < writer->read_count && !writer->is_dropped; j++)
            for (weir_relation *r = writer->reads[j]; r; r = r->successor) r->is_read = true;
    }
}

/* ---- Checks on the whole ---- */

enum { UNSEEN, ON_PATH, DONE, LONGEST_PATH = 2000 };

/* Returns the number of steps on the longest path to `step`. `reader` is the last stream or table
 * on the way here, for the message. */
static size_t walk(weir_planner *p, const weir_plan_step *step, const weir_relation *reader,
                   size_t *marks, size_t depth) {
    size_t *mark = &marks[step->index];
    if (step->relation) reader = step->relation;
    if (*mark == ON_PATH)
        weir_refuse(p->cx, reader->span, NULL, "%s depends on its own output", reader->info.name);
    size_t length = *mark >= DONE ? *mark - DONE : 0;
    if (depth + length > LONGEST_PATH)
        weir_refuse(p->cx, reader->span, NULL, "a record may pass through at most %d steps",
                    LONGEST_PATH);
    if (*mark != UNSEEN) return length;
    *mark = ON_PATH;
    for (size_t i = 0; i < 2; i++) {
        const weir_plan_step *parent = step->parents[i];
        if (step->action == WEIR_DO_READ && i == 0) parent = step->relation->flow;
        size_t before = parent ? walk(p, parent, reader, marks, depth + 1) : 0;
        if (before >= length) length = before + 1;
    }
    *mark = DONE + length;
    return length;
}

/* Rows that are pushed to a driver, or taken from it, are told apart by their topic. */
static void separate_topics(weir_planner *p) {
    for (size_t i = 0; i < p->relation_count; i++) {
        weir_relation *r = p->relations[i];
        for (size_t j = 0; j < p->relation_count; j++) {
            const weir_relation *other = p->relations[j];
            if (other != r && (other->sink || other->info.step) &&
                weir_same(other->info.topic, r->info.topic))
                r->info.driver_topic = weir_sql_format(p->cx, "%s.%s", r->info.topic, r->info.name);
        }
    }
}

static void finish_columns(weir_planner *p, weir_relation *r) {
    size_t count = r->value.columns->field_count;
    bool *wanted = WEIR_NEW(p->cx, bool, count);
    for (size_t i = 0; i < count; i++) wanted[i] = r->used[r->value_columns[i]];
    for (size_t i = 0; i < r->info.column_count; i++) r->columns[i].is_used = r->used[i];
    r->value.wanted = wanted;
}

/* A stream or table may be both a source and a result, so its result has a description of its own.
 */
static void describe_results(weir_planner *p) {
    for (size_t i = 0; i < p->sql->result_count; i++) {
        weir_relation *result = WEIR_NEW(p->cx, weir_relation, 1);
        *result = *p->sql->results[i];
        if (p->sql->rows && result->info.step)
            result->info.driver_topic = weir_sql_format(p->cx, "%s.out", result->info.driver_topic);
        result->info.step = result->sink->name;
        result->sink->relation = p->sql->results[i] = result;
    }
}

static void link_inserts(weir_planner *p) {
    for (size_t i = 0; i < p->sql->insert_count; i++) {
        weir_relation *into = (weir_relation *)p->sql->inserts[i].info.into;
        /* On Kafka its topic must exist, unless the script says how to create it. */
        into->info.is_optional = p->sql->rows || into->partition_count;
        if (into->successor)
            weir_refuse(p->cx, into->successor->span, "move the INSERT below this statement",
                        "cannot replace %s after INSERT ... VALUES", into->info.name);
    }
}

void weir_plan_link(weir_planner *p) {
    weir_sql *sql = p->sql;
    mark_what_is_read(p);
    link_inserts(p);
    for (size_t i = 0; i < p->relation_count; i++) {
        p->relations[i]->info.is_final = !p->relations[i]->is_read;
        link_writers(p, p->relations[i]);
    }
    for (size_t i = 0; i < p->relation_count; i++) {
        weir_relation *r = p->relations[i];
        if (r->is_read && r->successor)
            link_replaced(p, r, i);
        else if (r->is_read && r->is_shared)
            link_source(p, r);
        else
            r->flow = r->written;
    }
    size_t *marks = WEIR_NEW(p->cx, size_t, sql->step_count);
    for (size_t i = 0; i < sql->result_count; i++)
        walk(p, sql->results[i]->sink, sql->results[i], marks, 0);
    for (size_t i = 0; i < sql->step_count; i++) {
        weir_plan_step *step = sql->steps[i];
        weir_scratch_reset(&p->cx->scratch);
        if (step->name && !step->layout) step->layout = weir_plan_layout(p, &step->shape);
    }
    for (size_t i = 0; i < p->relation_count; i++) finish_columns(p, p->relations[i]);
    if (sql->rows) separate_topics(p);
    describe_results(p);
}
