#include "topologies.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Lasts until the next call. */
static const char *topic(const char *name) {
    static char text[256];
    (void)snprintf(text, sizeof text, "%s.%s", text_argument("prefix", ""), name);
    return text;
}

static weir_status first_field(void *user, const weir_record *record, weir_buf *out) {
    (void)user;
    const weir_bytes *row = &record->value;
    if (!row->data) return weir_buf_set_null(out);
    const uint8_t *end = memchr(row->data, ',', row->size);
    if (!end) return weir_buf_fail(out, "it has no comma");
    return weir_buf_append(out, row->data, (size_t)(end - row->data));
}

static weir_status both_sides(void *user, const weir_match *match, weir_buf *out) {
    (void)user;
    weir_buf_append(out, match->left.data, match->left.size);
    weir_buf_append(out, ",", 1);
    return weir_buf_append(out, match->right.data, match->right.size);
}

static weir_status twice(void *user, const weir_record *record, weir_buf *out) {
    (void)user;
    weir_buf_append(out, record->value.data, record->value.size);
    return weir_buf_append(out, record->value.data, record->value.size);
}

static weir_status dawdle(void *user, const weir_record *record, weir_buf *out) {
    (void)user;
    (void)record;
    (void)out;
    usleep((useconds_t)number_argument("pause_us", 0));
    return WEIR_OK;
}

/* `pause_us=` slows it down, so that a test can interrupt it. */
static void write_slowly(weir_builder *b, weir_table *table, const char *name) {
    weir_stream *updates = weir_table_to_stream(b, table);
    if (number_argument("pause_us", 0))
        updates = weir_stream_peek(b, updates, "pause", WEIR_OPTIONS(peek, .visit = dawdle));
    weir_stream_to(b, updates, topic(name), NULL);
}

static weir_stream *orders(weir_builder *b) {
    return weir_stream_from(
        b, topic("orders"),
        WEIR_OPTIONS(source, .name = "orders", .idle_ms = number_argument("idle_ms", 0)));
}

static void add_copy(weir_builder *b, weir_stream *from) {
    weir_stream_to(b, from, topic("copies"), NULL);
}

static void add_doubles(weir_builder *b, weir_stream *from) {
    weir_stream *doubled =
        weir_stream_map_values(b, from, "doubled", WEIR_OPTIONS(map_values, .value = twice));
    weir_stream_to(b, doubled, topic("doubles"), NULL);
}

/* Each order goes to the topic that its first field names. */
static void add_routes(weir_builder *b, weir_stream *from) {
    weir_stream_to(b, from, NULL, WEIR_OPTIONS(sink, .name = "routes", .topic = first_field));
}

static void add_enriched(weir_builder *b, weir_stream *from) {
    int32_t global = (int32_t)number_argument("global", 0);
    weir_table *users = weir_table_from(
        b, topic("users"),
        WEIR_OPTIONS(source, .name = "users", .load_first = !global, .global = global));
    weir_stream *enriched = weir_stream_join_table(
        b, from, users, "enriched",
        WEIR_OPTIONS(join, .foreign_key = first_field, .joiner = both_sides));
    weir_stream_to(b, enriched, topic("enriched"), NULL);
}

/* The users' topic as a stream named `log_name=`, or with `log_table=1` as a table. */
static void add_log(weir_builder *b, weir_stream *from) {
    (void)from;
    const weir_source_options *options =
        WEIR_OPTIONS(source, .name = text_argument("log_name", "log"));
    weir_stream *log = number_argument("log_table", 0)
                           ? weir_table_to_stream(b, weir_table_from(b, topic("users"), options))
                           : weir_stream_from(b, topic("users"), options);
    weir_stream_to(b, log, topic("log"), NULL);
}

static void add_counts(weir_builder *b, weir_stream *from) {
    weir_table *counts =
        weir_stream_count(b, from, "counts",
                          WEIR_OPTIONS(aggregate, .group_by = first_field,
                                       .window_ms = number_argument("window_ms", 0)));
    weir_table_to(b, counts, topic("counts"), NULL);
}

static void add_closed(weir_builder *b, weir_stream *from) {
    weir_table *closed = weir_stream_count(
        b, from, "closed", WEIR_OPTIONS(aggregate, .window_ms = 1000, .emit = WEIR_EMIT_FINAL));
    write_slowly(b, closed, "closed");
}

static void add_paid(weir_builder *b, weir_stream *from) {
    weir_stream *payments =
        weir_stream_from(b, topic("payments"), WEIR_OPTIONS(source, .name = "payments"));
    weir_stream *paid = weir_stream_join(
        b, from, payments, "paid",
        WEIR_OPTIONS(join, .joiner = both_sides, .before_ms = 1000, .after_ms = 1000,
                     .grace_ms = number_argument("grace_ms", 600000)));
    weir_stream_to(b, paid, topic("paid"), NULL);
}

static void add_tiers(weir_builder *b, weir_stream *from) {
    weir_table *accounts =
        weir_table_from(b, topic("accounts"), WEIR_OPTIONS(source, .name = "accounts"));
    weir_table *latest = weir_stream_to_table(b, from, "latest", NULL);
    weir_table *tiers = weir_table_join_foreign(
        b, latest, accounts, "tiers",
        WEIR_OPTIONS(join, .foreign_key = first_field, .joiner = both_sides));
    write_slowly(b, tiers, "tiers");
}

weir_builder *build_topology(void) {
    static const struct {
        const char *name;
        void (*add)(weir_builder *b, weir_stream *from);
    } parts[] = {{"copies", add_copy},       {"doubles", add_doubles}, {"routes", add_routes},
                 {"enriched", add_enriched}, {"counts", add_counts},   {"closed", add_closed},
                 {"paid", add_paid},         {"tiers", add_tiers},     {"log", add_log}};
    const char *wanted = text_argument("parts", "");
    weir_builder *b = weir_builder_new();
    weir_stream *from = NULL;
    for (size_t i = 0; i < sizeof parts / sizeof parts[0]; i++) {
        if (!strstr(wanted, parts[i].name)) continue;
        if (!from) from = orders(b);
        parts[i].add(b, from);
    }
    return b;
}
