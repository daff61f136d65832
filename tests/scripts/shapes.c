#include "shapes.h"

static size_t index_of(const script *s, const relation *r) {
    return (size_t)(r - s->relations);
}

static bool joins_a_stream(const relation *r) {
    return r->is_join && r->form == STREAM;
}

/* Whether records can get from the task of `from` to that of `to`. Statements that read each other
 * in place share a task, so those edges lead both ways. */
static bool reaches(const script *s, const relation *from, const relation *to) {
    uint32_t reached = 1U << index_of(s, from);
    for (uint32_t before = 0; before != reached;) {
        before = reached;
        for (const relation *r = s->relations; r < s->relations + MAX_RELATIONS; r++) {
            for (size_t i = 0; i < r->input_count; i++) {
                uint32_t reader = 1U << index_of(s, r), read = 1U << index_of(s, r->inputs[i]);
                if (r->routes[i] != ON_EVERY_INSTANCE && reached & read) reached |= reader;
                if (r->routes[i] == IN_PLACE && reached & reader) reached |= read;
            }
        }
    }
    return reached >> index_of(s, to) & 1;
}

/* A hop leads back to the stage that feeds it, often because another statement ties the two. The
 * receiver does not wait for such a hop. That includes a stream joined to a re-keyed copy of
 * itself, or to a table that was made from it through a hop. */
static bool has_returning_hop(const example *e, const script *s, const relation *r) {
    for (size_t i = 0; i < r->input_count; i++)
        if (r->routes[i] == THROUGH_HOP && reaches(s, r, r->inputs[i])) return true;
    return false;
}

/* Live input pauses, so that a partition or a sender counts as quiet and nobody waits for it. That
 * matters to every statement whose result depends on time. */
static bool is_timed_and_live(const example *e, const script *s, const relation *r) {
    return e->is_live && (joins_a_stream(r) || r->form == WINDOWED_TABLE || r->holds);
}

/* The hops of a foreign-key join are unordered, so a stream does not wait for its results. */
static bool looks_up_foreign_join(const example *e, const script *s, const relation *r) {
    for (size_t i = 0; joins_a_stream(r) && i < MAX_RELATIONS; i++)
        if (r->lineage >> i & 1 && s->relations[i].is_foreign_join) return true;
    return false;
}

/* Held results leave only when their own partition has a record, and the other side of a join that
 * reads them runs on meanwhile. */
static bool joins_held_results(const example *e, const script *s, const relation *r) {
    for (size_t i = 0; joins_a_stream(r) && i < r->input_count; i++)
        if (r->inputs[i]->is_delayed) return true;
    return r->joins_held;
}

/* One record reaches a join both as a stream's record and as a table's update, and the order of the
 * statements can decide which comes first. */
static bool looks_up_own_source(const example *e, const script *s, const relation *r) {
    uint32_t streams = 0, tables = 0;
    for (size_t i = 0; joins_a_stream(r) && i < r->input_count; i++)
        *(r->inputs[i]->form == STREAM ? &streams : &tables) |= r->inputs[i]->lineage;
    return streams & tables;
}

const shape weir_shapes[] = {
    {"returning-hop", has_returning_hop},      {"live-pause", is_timed_and_live},
    {"foreign-lookup", looks_up_foreign_join}, {"held-into-join", joins_held_results},
    {"own-table", looks_up_own_source},
};
const size_t weir_shape_count = COUNT(weir_shapes);

uint32_t weir_shapes_of(const example *e, const script *s) {
    uint32_t found = 0;
    for (size_t i = 0; i < weir_shape_count; i++)
        for (size_t index = SOURCE_COUNT; index < MAX_RELATIONS; index++)
            if (s->relations[index].is_used && weir_shapes[i].is_in(e, s, &s->relations[index]))
                found |= 1U << i;
    return found;
}
