/* The kinds of statement. To add one, write a function and list it at the end of this file. Its
 * result must not depend on the order of records with equal timestamps. */
#include "script.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

#define PICK(d, ...)                                                                               \
    ((const char *const[]){__VA_ARGS__}[roll(d) % COUNT(((const char *const[]){__VA_ARGS__}))])

/* Appends to the query. A call makes at most one choice among its arguments, since compilers differ
 * in the order in which they evaluate those, and a seed must mean one script everywhere. */
__attribute__((format(printf, 2, 3))) static void put(relation *r, const char *format, ...) {
    size_t used = strlen(r->query);
    va_list arguments;
    va_start(arguments, format);
    used += (size_t)vsnprintf(r->query + used, sizeof r->query - used, format, arguments);
    va_end(arguments);
    assert(used < sizeof r->query);
}

static const char *name_of(const relation *r, size_t input) {
    return r->inputs[input]->name;
}

/* Chooses the column by which an input is joined or grouped. */
static const char *key_of(dice *d) {
    return one_in(d, 3) ? "f" : "k";
}

static const char *other_than(const char *column) {
    return *column == 'k' ? "f" : "k";
}

/* Ordered input needs no grace, so a short one shows any disorder as a late record. */
static const char *grace_of(dice *d) {
    return PICK(d, "0 SECONDS", "0 SECONDS", "0 SECONDS", "10 SECONDS", "10 SECONDS", "10 MINUTES");
}

/* ---- Without state ---- */

static void filter(relation *r, dice *d) {
    put(r, "SELECT k, f, v FROM %s WHERE v %% %d <> 0 OR k LIKE 'z%%'", name_of(r, 0),
        (int)between(d, 2, 5));
}

static void partition_by(relation *r, dice *d) {
    put(r, "SELECT f AS k, k AS f, v FROM %s PARTITION BY f", name_of(r, 0));
}

static void explode(relation *r, dice *d) {
    put(r, "SELECT k, EXPLODE(ARRAY[f, k]) AS f, v FROM %s", name_of(r, 0));
}

static void insert_into(relation *r, dice *d) {
    put(r, "SELECT k, f, v FROM %s", name_of(r, 0));
    snprintf(r->insert, sizeof r->insert, "SELECT k, f, v + 1000 AS v FROM %s", name_of(r, 1));
}

/* ---- Aggregates ---- */

static const char *put_aggregates(relation *r, dice *d) {
    const char *key = key_of(d);
    put(r, "SELECT %s AS k, MAX(%s) AS f, %s AS v FROM %s", key, other_than(key),
        PICK(d, "SUM(v)", "SUM(v)", "COUNT(*)", "MAX(v)", "MIN(v)", "COUNT_DISTINCT(v)"),
        name_of(r, 0));
    return key;
}

static void stream_aggregate(relation *r, dice *d) {
    const char *key = put_aggregates(r, d);
    put(r, " GROUP BY %s%s", key,
        one_in(d, 4) ? " HAVING SUM(v) % 3 <> 0 OR MAX(k) LIKE 'z%'" : "");
}

static void window(relation *r, dice *d) {
    const char *key = put_aggregates(r, d);
    put(r, " WINDOW %s",
        PICK(d, "TUMBLING (SIZE 5 SECONDS", "HOPPING (SIZE 6 SECONDS, ADVANCE BY 2 SECONDS",
             "SLIDING (SIZE 3 SECONDS", "SESSION (3 SECONDS"));
    r->holds = r->form == FINAL_WINDOWS;
    put(r, ", GRACE PERIOD %s) GROUP BY %s EMIT %s", grace_of(d), key,
        r->holds ? "FINAL" : "CHANGES");
}

/* A group that has emptied stays as a row. Which groups a derived table passes through on its way
 * may differ between runs, so there the empty ones are left out. */
static void table_aggregate(relation *r, dice *d) {
    put(r, "SELECT f AS k, AS_VALUE(f) AS f, %s AS v FROM %s GROUP BY f%s",
        PICK(d, "SUM(v)", "COUNT(*)"), name_of(r, 0),
        r->inputs[0]->input_count ? " HAVING COUNT(*) > 0" : "");
}

/* ---- Joins. The inputs are called x, y and w, and the result's number shows each of theirs. ----
 */

static void put_join(relation *r, dice *d, const char *type, const char *left_key) {
    r->is_join = true;
    if (*type == 'F')
        put(r, "SELECT ROWKEY AS k");
    else
        put(r, "SELECT x.%s AS k", left_key);
    if (one_in(d, 2))
        put(r, ", COALESCE(y.f, x.f) AS f");
    else
        put(r, ", x.%s AS f", other_than(left_key));
    put(r, ", (COALESCE(x.v, 0) * 1000 + COALESCE(y.v, 0)) %% 1000000007%s AS v",
        r->input_count == 3 ? " * 1000 + COALESCE(w.v, 0)" : "");
    put(r, " FROM %s x %s JOIN %s y", name_of(r, 0), type, name_of(r, 1));
}

static void put_within(relation *r, dice *d, const char *type) {
    r->holds |= *type != 'I';
    put(r, " WITHIN %s", PICK(d, "5 SECONDS", "5 SECONDS", "(1 SECOND, 8 SECONDS)"));
    put(r, " GRACE PERIOD %s", grace_of(d));
}

static void stream_stream_join(relation *r, dice *d) {
    const char *type = PICK(d, "INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL");
    const char *left_key = key_of(d);
    put_join(r, d, type, left_key);
    put_within(r, d, type);
    put(r, " ON x.%s = y.%s", left_key, key_of(d));
}

static void put_lookup(relation *r, dice *d, const char *option) {
    const char *left_key = key_of(d);
    put_join(r, d, PICK(d, "INNER", "LEFT"), left_key);
    put(r, "%s ON x.%s = y.k", option, left_key);
}

static void stream_table_join(relation *r, dice *d) {
    put_lookup(r, d, "");
}

static void waiting_join(relation *r, dice *d) {
    r->holds = true;
    put_lookup(r, d, PICK(d, " WAIT 2 SECONDS", " WAIT 20 SECONDS"));
}

static void grace_join(relation *r, dice *d) {
    r->holds = true;
    put_lookup(r, d, " GRACE PERIOD 5 SECONDS");
}

static void table_table_join(relation *r, dice *d) {
    put_join(r, d, PICK(d, "INNER", "LEFT", "RIGHT", "FULL"), "k");
    put(r, " ON x.k = y.k");
}

static void foreign_key_join(relation *r, dice *d) {
    put_join(r, d, PICK(d, "INNER", "LEFT"), "k");
    put(r, " ON x.f = y.k");
}

static void three_way_join(relation *r, dice *d) {
    const char *left_key = r->form == STREAM ? key_of(d) : "k";
    for (size_t i = 1; i < 3; i++) {
        const char *type = PICK(d, "INNER", "LEFT");
        if (i == 1)
            put_join(r, d, type, left_key);
        else
            put(r, " %s JOIN %s w", type, name_of(r, 2));
        if (r->inputs[i]->form == STREAM) put_within(r, d, type);
        put(r, " ON x.%s = %s.k", left_key, i == 1 ? "y" : "w");
    }
}

const statement_kind weir_statement_kinds[] = {
    {"filter", "S", STREAM, filter},
    {"table-filter", "T", TABLE, filter},
    {"partition-by", "S", STREAM, partition_by},
    {"explode", "S", STREAM, explode},
    {"insert-into", "SS", STREAM, insert_into},
    {"stream-aggregate", "S", TABLE, stream_aggregate},
    {"window", "S", WINDOWED_TABLE, window},
    {"final-window", "S", FINAL_WINDOWS, window},
    {"table-aggregate", "T", TABLE, table_aggregate},
    {"stream-stream", "SS", STREAM, stream_stream_join},
    {"stream-table", "ST", STREAM, stream_table_join},
    {"wait", "ST", STREAM, waiting_join},
    {"history", "SV", STREAM, stream_table_join},
    {"grace", "SV", STREAM, grace_join},
    {"global", "SG", STREAM, stream_table_join},
    {"table-table", "TT", TABLE, table_table_join},
    {"foreign-key", "TT", TABLE, foreign_key_join},
    {"three-streams", "SSS", STREAM, three_way_join},
    {"streams-and-table", "SST", STREAM, three_way_join},
    {"stream-and-tables", "STT", STREAM, three_way_join},
    {"three-tables", "TTT", TABLE, three_way_join},
};
const size_t weir_statement_kind_count = COUNT(weir_statement_kinds);
