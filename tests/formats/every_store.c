/* An application with every kind of store and hop, which stands for a user's program across
 * releases. The fixtures hold its state, so steps may be added here, but none may change.
 *
 *   every_store BROKERS STATE_DIR SCRIPT [HOPS]
 *
 * It runs to the end of its input, or stops once that many hops have taken a record, which leaves
 * those unread. Then it prints how many offsets of one changelog it replayed. A value is
 * "OTHER_KEY/text". */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weir/sql.h>
#include <weir/weir.h>

enum { SECOND = 1000, MINUTE = 60 * SECOND, SCRIPT_LIMIT = 8192, HOP_LIMIT = 32 };

static weir_status other_key(void *user, const weir_record *record, weir_buf *out) {
    (void)user;
    if (!record->value.data) return weir_buf_set_null(out);
    return weir_buf_append(out, record->value.data, 2);
}

static weir_status both(void *user, const weir_match *match, weir_buf *out) {
    (void)user;
    weir_buf_append(out, match->left.data, match->left.size);
    weir_buf_append(out, "+", 1);
    return weir_buf_append(out, match->right.data, match->right.size);
}

static weir_status concatenate(void *user, const weir_record *record, weir_buf *aggregate) {
    (void)user;
    return weir_buf_append(aggregate, record->value.data, record->value.size);
}

static const char *const own_stores[] = {"plain",    "sorted",   "windows", "repeats",
                                         "sessions", "versions", NULL};

/* Writes to every store, and sets a timer that shows early rows in a later run. */
static weir_status remember(void *user, weir_processor *processor, const weir_record *record) {
    (void)user;
    const weir_bytes *key = &record->key;
    int64_t time_ms = record->timestamp_ms;
    weir_store_put(weir_processor_store(processor, "plain"), &record->value, &record->value);
    weir_store_put(weir_processor_store(processor, "sorted"), &record->value, &record->value);
    weir_store_put_at(weir_processor_store(processor, "windows"), key, time_ms, &record->value);
    weir_store_put_at(weir_processor_store(processor, "repeats"), key, 0, &record->value);
    weir_store_put_session(weir_processor_store(processor, "sessions"), key, 0, time_ms,
                           &record->value);
    weir_store_put_at(weir_processor_store(processor, "versions"), key, time_ms, &record->value);
    return weir_processor_schedule(processor, &record->value,
                                   WEIR_OPTIONS(timer, .start_ms = time_ms + 4 * SECOND));
}

/* Whether a value is from before the third second, and so was stored before the first stop. */
static int is_early(weir_bytes value) {
    return value.size == strlen("k0/v1000") && value.data[4] < '3';
}

static weir_status recall(void *user, weir_processor *processor, const weir_bytes *timer,
                          int64_t time_ms) {
    (void)user;
    weir_buf *rows = weir_buf_new();
    for (const char *const *name = own_stores; *name; name++) {
        int64_t as_of_ms = strcmp(*name, "versions") == 0 ? SECOND + SECOND / 2 : 0;
        weir_cursor *cursor = weir_store_scan(weir_processor_store(processor, *name),
                                              WEIR_OPTIONS(query, .as_of_ms = as_of_ms));
        for (const weir_record *row; (row = weir_cursor_next(cursor));)
            if (is_early(row->value)) concatenate(NULL, row, rows);
        weir_buf_append(rows, ";", 1);
    }
    weir_status status = weir_processor_forward(
        processor, &(weir_record){.struct_size = sizeof(weir_record),
                                  .key = *timer,
                                  .value = {weir_buf_data(rows), weir_buf_size(rows)},
                                  .timestamp_ms = time_ms});
    weir_buf_free(rows);
    return status;
}

static void add_processor(weir_builder *b, weir_stream *views) {
    const int64_t hour = 60 * MINUTE;
    weir_builder_add_store(b, "plain", NULL);
    weir_builder_add_store(b, "sorted", WEIR_OPTIONS(store, .ordered = 1));
    weir_builder_add_store(
        b, "windows",
        WEIR_OPTIONS(store, .kind = WEIR_STORE_WINDOW, .window_ms = SECOND, .retention_ms = hour));
    weir_builder_add_store(b, "repeats",
                           WEIR_OPTIONS(store, .kind = WEIR_STORE_WINDOW, .window_ms = SECOND,
                                        .retention_ms = hour, .duplicates = 1));
    weir_builder_add_store(b, "sessions",
                           WEIR_OPTIONS(store, .kind = WEIR_STORE_SESSION, .retention_ms = hour));
    weir_builder_add_store(b, "versions",
                           WEIR_OPTIONS(store, .kind = WEIR_STORE_VERSIONED, .retention_ms = hour));
    const weir_process_options *options =
        WEIR_OPTIONS(process, .process = remember, .punctuate = recall, .stores = own_stores);
    weir_stream_to(b, weir_stream_process(b, &views, 1, "own", options), "stream.own", NULL);
}

/* Of a topic called table.NAME only each key's last value is compared. */
static void write_rows(weir_builder *b, weir_table *table, const char *name) {
    char topic[64];
    (void)snprintf(topic, sizeof topic, "table.%s", name);
    weir_table_to(b, table, topic, NULL);
}

#define AGGREGATE(name, ...)                                                                       \
    write_rows(b,                                                                                  \
               weir_stream_reduce(b, views, name,                                                  \
                                  WEIR_OPTIONS(aggregate, .add = concatenate, __VA_ARGS__)),       \
               name)

static void add_aggregates(weir_builder *b, weir_stream *views, weir_table *orders) {
    AGGREGATE("keyed", .window = WEIR_WINDOW_NONE);
    AGGREGATE("hopping", .window_ms = 10 * SECOND, .advance_ms = 5 * SECOND);
    AGGREGATE("final", .window_ms = MINUTE, .emit = WEIR_EMIT_FINAL);
    AGGREGATE("sliding", .window = WEIR_WINDOW_SLIDING, .window_ms = 2 * SECOND);
    AGGREGATE("session", .window = WEIR_WINDOW_SESSION, .window_ms = 5 * SECOND);
    AGGREGATE("unlimited", .window = WEIR_WINDOW_UNLIMITED);
    const weir_aggregate_options *by_other = WEIR_OPTIONS(aggregate, .group_by = other_key);
    write_rows(b, weir_stream_count(b, views, "regrouped", by_other), "regrouped");
    write_rows(b, weir_table_count(b, orders, "per-user", by_other), "per-user");
    weir_table *counts = weir_stream_count(
        b, views, "per-second", WEIR_OPTIONS(aggregate, .window_ms = SECOND, .grace_ms = MINUTE));
    weir_table_to(b, weir_table_suppress(b, counts, "closed", NULL), "stream.closed", NULL);
    weir_table *held =
        weir_table_suppress(b, orders, "held", WEIR_OPTIONS(suppress, .time_limit_ms = MINUTE));
    weir_table_to(b, held, "stream.held", NULL);
}

#define JOIN(...) WEIR_OPTIONS(join, .joiner = both, __VA_ARGS__)
#define LOOK_UP(name, table, ...)                                                                  \
    weir_stream_to(b, weir_stream_join_table(b, views, table, name, JOIN(__VA_ARGS__)),            \
                   "stream." name, NULL)

static void add_joins(weir_builder *b, weir_stream *views, weir_table *orders) {
    weir_stream *clicks = weir_stream_from(b, "clicks", NULL);
    weir_table *users = weir_table_from(b, "users", NULL);
    weir_table *prices = weir_table_from(b, "prices", WEIR_OPTIONS(source, .history_ms = MINUTE));
    weir_table *places = weir_table_from(b, "places", WEIR_OPTIONS(source, .global = 1));
    weir_table *strays =
        weir_table_from(b, "strays", WEIR_OPTIONS(source, .partitioner = WEIR_PARTITIONER_ANY));
    weir_table *recent =
        weir_stream_to_table(b, clicks, "recent", WEIR_OPTIONS(to_table, .ttl_ms = MINUTE));
    weir_table_to(b, recent, "stream.recent", NULL);

    LOOK_UP("moved", weir_table_from(b, "people", NULL), .foreign_key = other_key);
    LOOK_UP("waiting", weir_table_from(b, "slow", NULL), .wait_ms = MINUTE);
    LOOK_UP("as-of", prices, .grace_ms = 10 * SECOND, .type = WEIR_JOIN_LEFT);
    LOOK_UP("global", places, .type = WEIR_JOIN_LEFT);
    const weir_join_options *near =
        JOIN(.type = WEIR_JOIN_OUTER, .before_ms = 1500, .after_ms = 1500, .grace_ms = MINUTE);
    weir_stream_to(b, weir_stream_join(b, views, clicks, "near", near), "stream.near", NULL);
    write_rows(b, weir_table_join(b, users, strays, "same", JOIN(.type = WEIR_JOIN_OUTER)), "same");
    write_rows(b,
               weir_table_join_foreign(b, orders, users, "buyer", JOIN(.foreign_key = other_key)),
               "buyer");
}

static weir_status add_sql(weir_builder *builder, const char *path, weir_error **error) {
    char text[SCRIPT_LIMIT];
    FILE *file = fopen(path, "r");
    if (!file) return weir_error_set(error, WEIR_IO, NULL, "cannot read the script");
    size_t size = fread(text, 1, sizeof text, file);
    (void)fclose(file);
    weir_sql *sql = NULL;
    weir_status status = weir_sql_new(text, size, NULL, &sql, error);
    if (status == WEIR_OK) status = weir_sql_build(sql, builder, NULL, error);
    weir_sql_free(sql);
    return status;
}

typedef struct stopper {
    weir_app *app;
    const weir_step_info *hops[HOP_LIMIT];
    long hop_count, hops_wanted;
    int has_begun;
} stopper;

static weir_status count_hops(void *user, const weir_event *event) {
    stopper *self = user;
    /* Meanwhile the rest of the input is fetched, so all of it goes into one transaction. */
    if (!self->has_begun) sleep(2);
    self->has_begun = 1;
    if (!event->step->is_hop || self->hop_count == HOP_LIMIT) return WEIR_OK;
    for (long i = 0; i < self->hop_count; i++)
        if (self->hops[i] == event->step) return WEIR_OK;
    self->hops[self->hop_count++] = event->step;
    if (self->hop_count == self->hops_wanted) weir_app_stop(self->app);
    return WEIR_OK;
}

static weir_status print_replayed(weir_app *app, weir_error **error) {
    weir_report *report = NULL;
    weir_status status = weir_app_report(app, &report, error);
    int64_t replayed = 0;
    for (size_t i = 0; report && i < report->store_count; i++)
        if (strcmp(report->stores[i]->name, "keyed") == 0) replayed += report->stores[i]->restored;
    (void)printf("%" PRId64 "\n", replayed);
    weir_report_free(report);
    return status;
}

int main(int argc, char **argv) {
    if (argc < 4) return 2;
    weir_builder *b = weir_builder_new();
    weir_stream *views = weir_stream_from(b, "views", NULL);
    weir_table *orders = weir_table_from(b, "orders", NULL);
    add_aggregates(b, views, orders);
    add_joins(b, views, orders);
    add_processor(b, views);

    stopper run = {.hops_wanted = argc > 4 ? strtol(argv[4], NULL, 10) : 0};
    /* Fixtures grow old, and a checkpoint is believed only while deletes are sure to be kept. */
    const char *const for_ever[] = {"delete.retention.ms=4000000000000", "retention.ms=-1", NULL};
    const weir_app_options *options = WEIR_OPTIONS(
        app, .bootstrap_servers = argv[1], .state_dir = argv[2], .topic_settings = for_ever,
        .exit_at_end = !run.hops_wanted, .commit_interval_ms = run.hops_wanted ? 4 * SECOND : 0,
        .user = &run, .on_trace = run.hops_wanted ? count_hops : NULL);
    weir_error *error = NULL;
    weir_status status = add_sql(b, argv[3], &error);
    if (status == WEIR_OK) status = weir_app_new(b, "kept", options, &run.app, &error);
    if (status == WEIR_OK) status = weir_app_run(run.app, &error);
    if (status == WEIR_OK) status = print_replayed(run.app, &error);
    if (error)
        (void)fprintf(stderr, "%s: %s\n", weir_status_name(status), weir_error_message(error));
    weir_error_free(error);
    weir_app_free(run.app);
    weir_builder_free(b);
    return status != WEIR_OK;
}
