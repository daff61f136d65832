/* The pipelines. Between them they use every step that keeps state, before and behind hops. */
#include "callbacks.h"

#include <assert.h>

static bool heads(scenario *s) {
    return one_in(&s->dice, 2);
}

/* For a pipeline whose results no race between its inputs can alter. */
static void may_be_live(scenario *s) {
    if (heads(s)) s->timing = LIVE;
}

/* ---- Sources and sinks ---- */

static const weir_source_options *source_of(scenario *s, source_id id, weir_source_options *given) {
    if (!s->sources[id].width) s->sources[id].width = s->width;
    given->struct_size = sizeof *given;
    given->decode = weir_cb_decode;
    return given;
}

static weir_stream *stream_of(scenario *s, source_id id) {
    return weir_stream_from(s->builder, weir_source_names[id],
                            source_of(s, id, &(weir_source_options){0}));
}

static weir_table *table_with(scenario *s, source_id id, weir_source_options options) {
    return weir_table_from(s->builder, weir_source_names[id], source_of(s, id, &options));
}

static weir_table *table_of(scenario *s, source_id id) {
    return table_with(s, id, (weir_source_options){0});
}

static void write_as(scenario *s, weir_stream *stream, const char *topic, sink_kind kind) {
    assert(s->sink_count < MAX_SINKS);
    s->sinks[s->sink_count++] = (sink){.topic = topic, .kind = kind};
    weir_stream_to(s->builder, stream, topic, NULL);
}

static void write_stream(scenario *s, weir_stream *stream, const char *topic) {
    write_as(s, stream, topic, SINK_STREAM);
}

static void write_table(scenario *s, weir_table *table, const char *topic) {
    write_as(s, weir_table_to_stream(s->builder, table), topic, SINK_TABLE);
}

/* ---- Pieces ---- */

static weir_stream *rekeyed(scenario *s, weir_stream *stream, const char *name, weir_bytes_fn key) {
    return weir_stream_select_key(s->builder, stream, name, WEIR_OPTIONS(select_key, .key = key));
}

static weir_stream *maybe_rekeyed(scenario *s, weir_stream *stream, const char *name) {
    return heads(s) ? rekeyed(s, stream, name, weir_cb_reference) : stream;
}

static weir_join_options join_of(scenario *s, int32_t last_type) {
    return *WEIR_OPTIONS(join, .joiner = weir_cb_pair,
                         .type = (int32_t)between(&s->dice, WEIR_JOIN_INNER, last_type));
}

static weir_aggregate_options sum_by(weir_bytes_fn group_by) {
    return *WEIR_OPTIONS(aggregate, .group_by = group_by, .initial = weir_cb_zero,
                         .add = weir_cb_add);
}

/* None has grace, so that any disorder shows as a late record. */
static weir_aggregate_options window_of(scenario *s, int64_t kind, weir_bytes_fn group_by) {
    weir_aggregate_options options = sum_by(group_by);
    options.window = (int32_t)kind;
    options.window_ms = ONE_OF(&s->dice, 30, 300, 1800);
    if (kind == WEIR_WINDOW_TIME && heads(s)) options.advance_ms = options.window_ms / 3;
    if (kind == WEIR_WINDOW_SLIDING) options.window_ms /= 10;
    if (kind == WEIR_WINDOW_SESSION) options.merge = weir_cb_merge;
    return options;
}

/* Final results and non-matches come out of timestamp order even on one partition, as in Kafka
 * Streams, so there a window over them needs grace. Several senders must manage without. */
static weir_aggregate_options window_over_held(scenario *s) {
    weir_aggregate_options options = window_of(s, WEIR_WINDOW_TIME, weir_cb_family);
    if (s->is_model || s->width == 1) options.grace_ms = 2000;
    return options;
}

/* Writes the windows as updates, or as final results in one of the two ways to get those. */
static void write_windows(scenario *s, weir_stream *stream, weir_aggregate_options options) {
    enum { UPDATES, FINAL, SUPPRESSED };
    int64_t way = between(&s->dice, UPDATES, SUPPRESSED);
    if (way == FINAL) options.emit = WEIR_EMIT_FINAL;
    weir_table *table = weir_stream_aggregate(s->builder, stream, "windows", &options);
    if (way == SUPPRESSED) table = weir_table_suppress(s->builder, table, "closed", NULL);
    write_as(s, weir_table_to_stream(s->builder, table), "per-window",
             way == UPDATES ? SINK_TABLE : SINK_STREAM);
}

static void write_group_sums(scenario *s, weir_table *table) {
    weir_aggregate_options options = sum_by(weir_cb_group);
    options.subtract = weir_cb_subtract;
    write_table(s, weir_table_aggregate(s->builder, table, "sums", &options), "per-group");
}

static weir_stream *enriched(scenario *s, weir_table *table, weir_join_options options) {
    weir_stream *joined =
        weir_stream_join_table(s->builder, stream_of(s, ORDERS), table, "enrich", &options);
    write_as(s, joined, "enriched", options.grace_ms ? SINK_STREAM : SINK_ORDERED);
    return joined;
}

static weir_join_options lookup_of(scenario *s) {
    weir_join_options options = join_of(s, WEIR_JOIN_LEFT);
    if (heads(s)) options.foreign_key = weir_cb_reference;
    return options;
}

/* ---- Streams alone ---- */

static void stateless(scenario *s) {
    weir_builder *b = s->builder;
    weir_stream *all =
        weir_stream_merge(b, stream_of(s, ORDERS), stream_of(s, PAYMENTS), "all", NULL);
    all = weir_stream_filter(b, all, "most", WEIR_OPTIONS(filter, .keep = weir_cb_most));
    s->at_least_once = one_in(&s->dice, 3);
    if (!s->at_least_once)
        all = weir_stream_flat_map(b, all, "twice", WEIR_OPTIONS(flat_map, .map = weir_cb_twice));
    int32_t width = (int32_t)between(&s->dice, 0, MAX_WIDTH);
    if (!s->at_least_once && heads(s))
        all = weir_stream_repartition(b, all, "spread",
                                      WEIR_OPTIONS(repartition, .partition_count = width));
    write_stream(s, all, "copied");
    may_be_live(s);
}

/* Each sink's topic has one kind of limit, which Weir cannot foresee. */
static void refused(scenario *s) {
    enum { DAY_MS = 86400000 };
    static const sink sinks[] = {
        {"small", SINK_STREAM, {.batch_bytes = 300, .hides_settings = true}},
        {"timely", SINK_STREAM, {.before_ms = 2 * DAY_MS, .after_ms = 60000}},
        {"keyed", SINK_STREAM, {.needs_keys = true, .hides_settings = true}},
        {"checked", SINK_STREAM, {.is_invalid = weir_is_invalid}}};
    weir_stream *orders = stream_of(s, ORDERS);
    s->at_least_once = one_in(&s->dice, 5);
    if (!s->at_least_once) {
        weir_aggregate_options options = sum_by(weir_cb_group);
        write_table(s, weir_stream_aggregate(s->builder, orders, "sums", &options), "per-group");
    }
    int64_t chosen = between(&s->dice, 1, (1 << COUNT(sinks)) - 1);
    for (size_t i = 0; i < COUNT(sinks); i++) {
        if (!(chosen >> i & 1)) continue;
        s->sinks[s->sink_count++] = sinks[i];
        s->limits_time |= sinks[i].limits.after_ms != 0;
        weir_stream_to(s->builder, orders, sinks[i].topic,
                       WEIR_OPTIONS(sink, .user = (void *)&sinks[i].limits,
                                    .encode = s->is_model ? weir_cb_foresee : weir_cb_spoil));
    }
    if (heads(s))
        s->rejects_limits =
            (weir_sim_limits){.batch_bytes = 500, .needs_keys = heads(s), .hides_settings = true};
    may_be_live(s);
}

static void aggregates(scenario *s) {
    weir_builder *b = s->builder;
    weir_stream *streams[] = {stream_of(s, ORDERS), stream_of(s, PAYMENTS)};
    weir_aggregate_options options = sum_by(NULL);
    options.add = weir_cb_chain;
    weir_table *chained = weir_stream_aggregate(b, streams[0], "chained", &options);
    write_stream(s, weir_table_to_stream(b, chained), "every-update");
    weir_table *counts = weir_stream_count(b, streams[1], "counts",
                                           WEIR_OPTIONS(aggregate, .group_by = weir_cb_group));
    write_table(s, weir_table_coalesce(b, counts, "coalesced", NULL), "counted");
    write_table(s,
                weir_stream_reduce(b, streams[0], "largest",
                                   WEIR_OPTIONS(aggregate, .add = weir_cb_largest)),
                "reduced");
    options = sum_by(heads(s) ? weir_cb_reference : NULL);
    write_table(s, weir_stream_cogroup(b, streams, 2, "both", &options), "cogrouped");
    may_be_live(s);
}

static void ordered_hop(scenario *s) {
    weir_aggregate_options options = sum_by(weir_cb_group);
    options.add = weir_cb_chain;
    write_table(s, weir_stream_aggregate(s->builder, stream_of(s, ORDERS), "chained", &options),
                "per-group");
}

static int64_t any_window(scenario *s) {
    return ONE_OF(&s->dice, WEIR_WINDOW_TIME, WEIR_WINDOW_SLIDING, WEIR_WINDOW_SESSION);
}

static void windows(scenario *s) {
    weir_stream *orders = stream_of(s, ORDERS);
    write_windows(s, orders, window_of(s, any_window(s), NULL));
    weir_aggregate_options options = sum_by(NULL);
    options.window = WEIR_WINDOW_UNLIMITED;
    options.window_ms = 1;
    write_table(s, weir_stream_aggregate(s->builder, orders, "ever", &options), "unlimited");
    may_be_live(s);
}

static void windows_one_hop(scenario *s) {
    write_windows(s, stream_of(s, ORDERS), window_of(s, any_window(s), weir_cb_group));
}

static void windows_of_windows(scenario *s) {
    weir_aggregate_options options = window_of(s, WEIR_WINDOW_TIME, weir_cb_group);
    options.emit = WEIR_EMIT_FINAL;
    weir_table *first = weir_stream_aggregate(s->builder, stream_of(s, ORDERS), "first", &options);
    write_windows(s, weir_table_to_stream(s->builder, first), window_over_held(s));
}

static void rate_limit(scenario *s) {
    weir_aggregate_options options = sum_by(heads(s) ? weir_cb_group : NULL);
    weir_table *sums = weir_stream_aggregate(s->builder, stream_of(s, ORDERS), "sums", &options);
    write_table(s,
                weir_table_suppress(s->builder, sums, "limited",
                                    WEIR_OPTIONS(suppress, .time_limit_ms = 700)),
                "summed");
}

static void processor_stores(scenario *s) {
    weir_stream *orders = stream_of(s, ORDERS), *keyed = maybe_rekeyed(s, orders, "by-user");
    write_stream(s, weir_add_bookkeeper(s->builder, keyed), "booked");
    if (keyed == orders) may_be_live(s);
}

/* Timers give output while no offset moves. */
static void timers(scenario *s) {
    s->uses_wall_clock = !one_in(&s->dice, 4);
    int64_t clock = s->uses_wall_clock ? WEIR_CLOCK_WALL : WEIR_CLOCK_STREAM;
    write_stream(s, weir_add_delay(s->builder, stream_of(s, ORDERS), clock), "delayed");
    may_be_live(s);
}

static void stream_join(scenario *s) {
    weir_join_options options = join_of(s, WEIR_JOIN_OUTER);
    options.before_ms = ONE_OF(&s->dice, 2, 40, 400);
    options.after_ms = ONE_OF(&s->dice, 2, 40, 400);
    options.grace_ms = ONE_OF(&s->dice, 0, 0, 100);
    weir_stream *left = maybe_rekeyed(s, stream_of(s, ORDERS), "left");
    weir_stream *right =
        one_in(&s->dice, 5) ? left : maybe_rekeyed(s, stream_of(s, PAYMENTS), "right");
    weir_stream *joined = weir_stream_join(s->builder, left, right, "paid", &options);
    write_stream(s, joined, "pairs");
    if (heads(s)) write_windows(s, joined, window_over_held(s));
}

/* ---- A stream and a table ---- */

static void lookup(scenario *s) {
    enriched(s, table_of(s, USERS), lookup_of(s));
}

static void lookup_two_hops(scenario *s) {
    weir_join_options options = join_of(s, WEIR_JOIN_LEFT);
    options.foreign_key = weir_cb_reference;
    weir_stream *joined = enriched(s, table_of(s, USERS), options);
    write_windows(s, joined, window_of(s, any_window(s), weir_cb_group));
}

static void lookup_versioned(scenario *s) {
    weir_join_options options = lookup_of(s);
    options.grace_ms = ONE_OF(&s->dice, 0, 200, 2000);
    enriched(s, table_with(s, USERS, (weir_source_options){.history_ms = 1000000}), options);
}

static void lookup_expiring(scenario *s) {
    weir_table *users =
        table_with(s, USERS, (weir_source_options){.ttl_ms = ONE_OF(&s->dice, 100, 1500)});
    enriched(s, users, lookup_of(s));
    write_table(s, users, "still-there");
}

/* The table is behind a hop: re-keyed, reshuffled or aggregated. */
static void lookup_behind_hop(scenario *s) {
    weir_table *table;
    weir_aggregate_options options = sum_by(weir_cb_reference);
    switch (between(&s->dice, 0, 2)) {
    case 0:
        table = weir_stream_to_table(
            s->builder, rekeyed(s, stream_of(s, PAYMENTS), "by-user", weir_cb_reference), "latest",
            NULL);
        break;
    case 1:
        s->sources[USERS].scattered = true;
        table = table_with(s, USERS, (weir_source_options){.partitioner = WEIR_PARTITIONER_ANY});
        break;
    default: table = weir_stream_aggregate(s->builder, stream_of(s, PAYMENTS), "spent", &options);
    }
    enriched(s, table, lookup_of(s));
}

static void lookup_static(scenario *s) {
    bool global = heads(s);
    if (global) s->sources[REGIONS].width = (int32_t)between(&s->dice, 1, 3);
    weir_join_options options = lookup_of(s);
    if (global) options.foreign_key = weir_cb_reference;
    enriched(s,
             table_with(s, REGIONS, (weir_source_options){.global = global, .load_first = !global}),
             options);
    may_be_live(s);
}

static void waiting(scenario *s) {
    weir_join_options options = lookup_of(s);
    options.wait_ms = ONE_OF(&s->dice, 50, 500, 5000);
    weir_stream *joined = enriched(s, table_of(s, USERS), options);
    write_windows(s, joined, window_of(s, WEIR_WINDOW_TIME, heads(s) ? weir_cb_group : NULL));
}

static void waiting_for_producer(scenario *s) {
    weir_join_options options = lookup_of(s);
    options.wait_ms = MAX_LAG_MS + 10000;
    s->sources[ORDERS].scattered = options.foreign_key != NULL;
    s->timing = LAGGING;
    weir_stream *joined = enriched(s, table_of(s, USERS), options);
    weir_aggregate_options window = window_of(s, WEIR_WINDOW_TIME, NULL);
    write_table(s, weir_stream_aggregate(s->builder, joined, "windows", &window), "per-window");
}

/* ---- Tables alone ---- */

static void table_join(scenario *s) {
    weir_builder *b = s->builder;
    weir_table *left = table_of(s, ACCOUNTS), *right = table_of(s, USERS);
    write_table(
        s, weir_table_count(b, left, "counts", WEIR_OPTIONS(aggregate, .group_by = weir_cb_group)),
        "counted");
    if (heads(s))
        left = weir_table_filter(b, left, "most",
                                 WEIR_OPTIONS(filter, .keep = weir_cb_most, .stored = heads(s)));
    if (heads(s))
        right = weir_table_map_values(
            b, right, "tagged", WEIR_OPTIONS(map_values, .value = weir_cb_tag, .stored = heads(s)));
    weir_join_options options = join_of(s, WEIR_JOIN_OUTER);
    options.stored = heads(s);
    weir_table *joined = weir_table_join(b, left, right, "profile", &options);
    write_table(s, joined, "joined");
    if (options.type != WEIR_JOIN_OUTER) write_group_sums(s, joined);
    may_be_live(s);
}

static void foreign_key_join(scenario *s) {
    if (heads(s)) s->sources[USERS].width = (int32_t)between(&s->dice, 1, MAX_WIDTH);
    weir_table *left = table_of(s, ACCOUNTS);
    weir_table *right = one_in(&s->dice, 5) ? left : table_of(s, USERS);
    if (left == right) s->sources[USERS].width = 0;
    weir_join_options options = join_of(s, WEIR_JOIN_LEFT);
    options.foreign_key = weir_cb_reference;
    weir_table *joined = weir_table_join_foreign(s->builder, left, right, "owner", &options);
    write_table(s, joined, "joined");
    if (heads(s)) write_group_sums(s, joined);
    may_be_live(s);
}

/* ---- Work that takes several slices, and so several commits ---- */

static void crowd(scenario *s) {
    enum { LONG_MS = 40000 };
    weir_builder *b = s->builder;
    s->crowded = s->is_long = true;
    s->width = 1;
    weir_join_options join = join_of(s, WEIR_JOIN_LEFT);
    weir_aggregate_options window = sum_by(NULL);
    switch (between(&s->dice, 0, 8)) {
    case 0: {
        s->sources[ACCOUNTS].width = 2;
        join.foreign_key = weir_cb_reference;
        weir_table *accounts = table_of(s, ACCOUNTS), *users = table_of(s, USERS);
        write_table(s, weir_table_join_foreign(b, accounts, users, "owner", &join), "joined");
        break;
    }
    case 1:
        join.foreign_key = weir_cb_reference;
        join.wait_ms = LONG_MS;
        enriched(s, table_of(s, USERS), join);
        break;
    case 2: {
        join.before_ms = join.after_ms = LONG_MS;
        weir_stream *orders = stream_of(s, ORDERS), *payments = stream_of(s, PAYMENTS);
        write_stream(s, weir_stream_join(b, orders, payments, "paid", &join), "pairs");
        break;
    }
    case 3:
        write_table(s, table_with(s, ACCOUNTS, (weir_source_options){.ttl_ms = LONG_MS}), "left");
        break;
    case 4: {
        /* One user's row meets the whole crowd, and each pair is doubled by a later step. */
        join.before_ms = join.after_ms = LONG_MS;
        weir_stream *orders = rekeyed(s, stream_of(s, ORDERS), "by-user", weir_cb_reference);
        weir_stream *pairs = weir_stream_join(b, orders, stream_of(s, USERS), "paid", &join);
        write_stream(s,
                     weir_stream_flat_map_values(b, pairs, "twice",
                                                 WEIR_OPTIONS(flat_map, .map = weir_cb_twice)),
                     "pairs");
        break;
    }
    case 5:
        s->crowded = false;
        s->record_count = 4;
        window.window = WEIR_WINDOW_TIME;
        window.window_ms = 4500;
        window.advance_ms = 1;
        write_windows(s, stream_of(s, ORDERS), window);
        break;
    default:
        window.window_ms = LONG_MS;
        window.window = (int32_t)any_window(s);
        if (window.window == WEIR_WINDOW_SESSION) window.merge = weir_cb_merge;
        write_windows(s, stream_of(s, ORDERS), window);
    }
}

const pipeline weir_pipelines[] = {
    {"stateless", stateless},
    {"aggregates", aggregates},
    {"ordered-hop", ordered_hop},
    {"windows", windows},
    {"windows-one-hop", windows_one_hop},
    {"windows-of-windows", windows_of_windows},
    {"rate-limit", rate_limit},
    {"processor-stores", processor_stores},
    {"timers", timers},
    {"stream-join", stream_join},
    {"lookup", lookup},
    {"lookup-two-hops", lookup_two_hops},
    {"lookup-versioned", lookup_versioned},
    {"lookup-expiring", lookup_expiring},
    {"lookup-behind-hop", lookup_behind_hop},
    {"lookup-static", lookup_static},
    {"waiting", waiting},
    {"waiting-for-producer", waiting_for_producer},
    {"table-join", table_join},
    {"foreign-key-join", foreign_key_join},
    {"crowd", crowd},
    {"refused", refused},
};
const size_t weir_pipeline_count = COUNT(weir_pipelines);
