/* Queries of every kind of store: worked cases, then seeded ones against a filter of all rows. */
#include "support/script.h"

#include "base/hash.h"

#include <stdio.h>

#define QUERY(store, ...) script_query(store, WEIR_OPTIONS(query, __VA_ARGS__))
#define TEXT weir_bytes_text

static void keys_are_merged_across_partitions(void **state) {
    (void)state;
    script.options.partition_count = 4;
    weir_stream_count(script.b, script.in, "n", NULL);
    script_push("b:@1 ab:@2 a:@3 c:@4 b:@5 :@6");
    assert_string_equal(script_query("n", NULL), ":1@6 a:1@3 ab:1@2 b:2@5 c:1@4");
    assert_string_equal(QUERY("n", .key = TEXT("b")), "b:2@5");
    assert_string_equal(QUERY("n", .key = TEXT("")), ":1@6");
    assert_string_equal(QUERY("n", .key = TEXT("z")), "");
    assert_string_equal(QUERY("n", .prefix = TEXT("a"), .reverse = 1), "ab:1@2 a:1@3");
    assert_string_equal(QUERY("n", .from_key = TEXT("ab"), .to_key = TEXT("c"), .limit = 2),
                        "ab:1@2 b:2@5 c:1@4");
}

static void windows_are_kept_for_their_retention(void **state) {
    (void)state;
    weir_stream_count(
        script.b, script.in, "n",
        WEIR_OPTIONS(aggregate, .window_ms = 10, .retention_ms = 30, .emit = WEIR_EMIT_FINAL));
    script_push("k:@1 k:@11 j:@12 k:@21");
    assert_string_equal(QUERY("n", .key = TEXT("k"), .to_ms = WEIR_ZERO_MS), "k[0,10]:1@1");
    assert_string_equal(QUERY("n", .from_ms = 1, .to_ms = 19), "j[10,20]:1@12 k[10,20]:1@11");
    script_push("j:@30");
    script_finish();
    assert_string_equal(QUERY("n", .key = TEXT("k"), .reverse = 1), "k[20,30]:1@21 k[10,20]:1@11");
}

static void a_versioned_table_has_rows_that_were_deleted_since(void **state) {
    (void)state;
    weir_table_from(script.b, "t", WEIR_OPTIONS(source, .history_ms = 100));
    script_push("t/a:1@10 t/b:2@10 t/a:~@20 t/b:3@20 t/c:4@20");
    assert_string_equal(script_query("t", NULL), "b:3@20 c:4@20");
    assert_string_equal(QUERY("t", .as_of_ms = 19), "a:1@10 b:2@10");
}

/* Far more than memory holds, each at its own time, and then the first in time and last by key. */
static void push_many_keys_before_z(void) {
    enum { KEYS = 60000 };
    script.options.memory_bytes = 3 << 20;
    for (int i = 0; i < KEYS; i++) {
        char input[64];
        (void)snprintf(input, sizeof input, "%040d:v@%d", i, 10 + i);
        script_push(input);
    }
    script_push("z:v@1");
}

static void a_query_passes_over_more_rows_than_memory_holds(void **state) {
    (void)state;
    weir_stream_to_table(script.b, script.in, "t", WEIR_OPTIONS(to_table, .history_ms = 1000000));
    push_many_keys_before_z();
    assert_string_equal(QUERY("t", .as_of_ms = 5), "z:v@1");
}

static void a_query_passes_over_more_sessions_than_memory_holds(void **state) {
    (void)state;
    weir_stream_count(script.b, script.in, "n",
                      WEIR_OPTIONS(aggregate, .window = WEIR_WINDOW_SESSION, .window_ms = 1000000));
    push_many_keys_before_z();
    assert_string_equal(QUERY("n", .to_ms = 5), "z[1,1]:1@1");
}

static void a_page_outlives_its_driver_and_names_its_partitions(void **state) {
    (void)state;
    script.options.partition_count = 3;
    weir_table_from(script.b, "g", WEIR_OPTIONS(source, .global = 1));
    weir_stream_to_table(script.b, script.in, "t", WEIR_OPTIONS(to_table, .stored = 1));
    script_push("g/k:everywhere@1 k:here@2");
    weir_page *global, *local;
    assert_int_equal(weir_driver_query(script.driver, "g", NULL, &global, NULL), WEIR_OK);
    assert_int_equal(weir_driver_query(script.driver, "t", NULL, &local, NULL), WEIR_OK);
    script_reset();
    size_t count;
    assert_int_equal(*weir_page_partitions(global, &count), -1);
    assert_int_equal(count, 1);
    assert_int_equal(weir_page_row_count(global), 1);
    assert_memory_equal(weir_page_partitions(local, &count), ((int32_t[]){0, 1, 2}),
                        3 * sizeof(int32_t));
    const weir_record *row = weir_page_row(local, 0);
    assert_true(weir_bytes_equal(row->value, TEXT("here")));
    assert_int_equal(row->partition, weir_partition_of(WEIR_PARTITIONER_MURMUR2, &row->key, 3));
    assert_null(weir_page_row(local, 1));
    weir_page_free(global);
    weir_page_free(local);
}

static void refuses(const char *store, const weir_query_options *options, weir_status status,
                    const char *words) {
    weir_page *page;
    weir_error *error = NULL;
    assert_int_equal(weir_driver_query(script_driver(), store, options, &page, &error), status);
    assert_null(page);
    assert_non_null(strstr(weir_error_message(error), words));
    weir_error_free(error);
}

static void wrong_queries_are_refused_and_harm_nothing(void **state) {
    (void)state;
    weir_stream_count(script.b, script.in, "n", NULL);
    weir_stream_to_table(script.b, script.in, "unstored", NULL);
    script_push("k:@1");
    refuses("unstored", NULL, WEIR_NOT_FOUND, "`stored`");
    refuses(NULL, NULL, WEIR_INVALID, "the name of a store");
    refuses("n", WEIR_OPTIONS(query, .from_ms = 1), WEIR_INVALID, "this store has none");
    refuses("n", WEIR_OPTIONS(query, .as_of_ms = 1), WEIR_INVALID, "versioned");
    refuses("n", WEIR_OPTIONS(query, .to_ms = -1), WEIR_INVALID, "negative");
    refuses("n", WEIR_OPTIONS(query, .limit = INT64_MAX), WEIR_INVALID, "at most");
    refuses("n", WEIR_OPTIONS(query, .after = TEXT("no token")), WEIR_INVALID, "`after`");
    refuses("n", WEIR_OPTIONS(query, .key = {NULL, 1}), WEIR_INVALID, "no data");
    assert_string_equal(script_query("n", NULL), "k:1@1");
}

/* ---- Seeded ---- */

enum { PUTS = 150, QUERIES = 60, SPAN_MS = 9000, STEP_MS = 250, MOST_ROWS = 2 * PUTS };

static uint64_t seed;

static int64_t below(int64_t bound) {
    return (int64_t)(weir_random_next(&seed) % (uint64_t)bound);
}

/* Keys that are prefixes of each other, of the bytes that escaping and bounds treat specially. */
static weir_bytes some_key(void) {
    static const uint8_t bytes[] = {0, 0, 'a', 0, 0xff, 0xff, 'a', 'a', 0xff, 0};
    return weir_bytes_of(bytes + below(sizeof bytes - 1), (size_t)below(3));
}

typedef struct row {
    uint8_t key[2], key_size, value;
    int32_t partition;
    int64_t start_ms, end_ms;
} row;

static size_t read_all(const char *store, weir_query_options options, row *rows) {
    size_t count = 0;
    weir_page *previous = NULL;
    do {
        weir_page *page;
        assert_int_equal(weir_driver_query(script.driver, store, &options, &page, NULL), WEIR_OK);
        for (size_t i = 0; i < weir_page_row_count(page); i++) {
            const weir_record *r = weir_page_row(page, i);
            assert_true(count < MOST_ROWS);
            rows[count] = (row){{0},          (uint8_t)r->key.size, r->value.data[0],
                                r->partition, r->window_start_ms,   r->window_end_ms};
            memcpy(rows[count++].key, r->key.data, r->key.size);
        }
        options.after = weir_page_token(page) ? *weir_page_token(page) : WEIR_NULL;
        weir_page_free(previous);
        previous = page;
    } while (options.after.data);
    weir_page_free(previous);
    return count;
}

static bool meets(const row *r, const weir_query_options *o, bool is_session) {
    weir_bytes key = {r->key, r->key_size};
    return (!o->key.data || weir_bytes_equal(key, o->key)) &&
           weir_bytes_compare(key, o->from_key) >= 0 &&
           (!o->to_key.data || weir_bytes_compare(key, o->to_key) <= 0) &&
           weir_bytes_starts_with(key, o->prefix) &&
           (is_session ? r->end_ms : r->start_ms) >= o->from_ms &&
           (!o->to_ms || r->start_ms <= o->to_ms);
}

static void check_queries(const char *store, int32_t window, int64_t as_of_ms) {
    row all[MOST_ROWS], found[MOST_ROWS];
    size_t total = read_all(store, *WEIR_OPTIONS(query, .as_of_ms = as_of_ms), all);
    assert_true(total > 5);
    for (int i = 0; i < QUERIES; i++) {
        weir_query_options o =
            *WEIR_OPTIONS(query, .as_of_ms = as_of_ms, .reverse = i % 2, .limit = below(12));
        weir_bytes *keys[] = {&o.key, &o.from_key, &o.to_key, &o.prefix};
        for (size_t k = 0; k < WEIR_COUNT(keys); k++)
            if (below(4) == 0) *keys[k] = some_key();
        if (window && below(2)) o.from_ms = below(SPAN_MS / STEP_MS) * STEP_MS + below(2);
        if (window && below(2)) o.to_ms = o.from_ms + below(SPAN_MS / STEP_MS) * STEP_MS;
        size_t count = read_all(store, o, found), matched = 0;
        for (size_t at = 0; at < total; at++) {
            const row *next = &all[o.reverse ? total - 1 - at : at];
            if (!meets(next, &o, window == WEIR_WINDOW_SESSION)) continue;
            if (matched == count || memcmp(next, &found[matched++], sizeof *next) != 0)
                fail_msg("query %d of '%s' lacks a row", i, store);
        }
        assert_int_equal(matched, count);
    }
}

static weir_status keep(void *user, weir_processor *p, const weir_record *r) {
    (void)user;
    weir_store_put(weir_processor_store(p, "plain"), &r->key, &r->value);
    weir_store_put(weir_processor_store(p, "versions"), &r->key, below(3) ? &r->value : NULL);
    weir_store_put_at(weir_processor_store(p, "windows"), &r->key, r->timestamp_ms, &r->value);
    return weir_store_put_session(weir_processor_store(p, "spans"), &r->key,
                                  below(r->timestamp_ms + 1), r->timestamp_ms, &r->value);
}

static void build_stores(void) {
    weir_builder *b = script.b;
    weir_builder_add_store(b, "plain", NULL);
    weir_builder_add_store(
        b, "versions", WEIR_OPTIONS(store, .kind = WEIR_STORE_VERSIONED, .retention_ms = SPAN_MS));
    weir_builder_add_store(b, "windows",
                           WEIR_OPTIONS(store, .kind = WEIR_STORE_WINDOW, .window_ms = 10,
                                        .retention_ms = SPAN_MS, .duplicates = 1));
    weir_builder_add_store(
        b, "spans", WEIR_OPTIONS(store, .kind = WEIR_STORE_SESSION, .retention_ms = SPAN_MS));
    weir_stream_process(
        b, &script.in, 1, "p",
        WEIR_OPTIONS(process, .process = keep,
                     .stores = (const char *[]){"plain", "versions", "windows", "spans", NULL}));
    weir_table *hops =
        weir_stream_reduce(b, script.in, "hops",
                           WEIR_OPTIONS(aggregate, .add = script_concat, .window_ms = 1000,
                                        .advance_ms = 500, .grace_ms = SPAN_MS));
    weir_stream_to_table(b, weir_table_to_stream(b, hops), "copy",
                         WEIR_OPTIONS(to_table, .stored = 1));
    weir_stream_reduce(b, script.in, "sessions",
                       WEIR_OPTIONS(aggregate, .add = script_concat, .window = WEIR_WINDOW_SESSION,
                                    .window_ms = 300, .grace_ms = SPAN_MS));
}

static void any_query_equals_a_filter_of_all_rows(void **state) {
    (void)state;
    seed = 1 + script.restarts;
    script.options.partition_count = 3;
    build_stores();
    for (int i = 0; i < PUTS; i++) {
        uint8_t value = (uint8_t)i;
        /* Any partition, so that equal keys lie in several. */
        weir_record record = {.struct_size = sizeof record,
                              .topic = "in",
                              .value = {&value, 1},
                              .partition = i % 3,
                              .offset = -1};
        record.key = some_key();
        record.timestamp_ms = below(SPAN_MS / STEP_MS) * STEP_MS;
        assert_int_equal(weir_driver_push(script_driver(), &record, 1, NULL), WEIR_OK);
    }
    if (script.restarts) assert_int_equal(weir_driver_restart(script.driver, NULL), WEIR_OK);
    row all[MOST_ROWS];
    assert_int_equal(read_all("windows", *WEIR_OPTIONS(query, .limit = 7), all), PUTS);
    check_queries("plain", WEIR_WINDOW_NONE, 0);
    check_queries("versions", WEIR_WINDOW_NONE, SPAN_MS / 2);
    check_queries("windows", WEIR_WINDOW_TIME, 0);
    check_queries("spans", WEIR_WINDOW_SESSION, 0);
    check_queries("hops", WEIR_WINDOW_TIME, 0);
    check_queries("copy", WEIR_WINDOW_TIME, 0);
    check_queries("sessions", WEIR_WINDOW_SESSION, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(keys_are_merged_across_partitions),
        SCRIPT_TEST(windows_are_kept_for_their_retention),
        SCRIPT_TEST(a_versioned_table_has_rows_that_were_deleted_since),
        SCRIPT_TEST(a_page_outlives_its_driver_and_names_its_partitions),
        SCRIPT_TEST(wrong_queries_are_refused_and_harm_nothing),
        SCRIPT_TEST(any_query_equals_a_filter_of_all_rows),
    };
    const struct CMUnitTest too_large_to_restart_often[] = {
        SCRIPT_TEST(a_query_passes_over_more_rows_than_memory_holds),
        SCRIPT_TEST(a_query_passes_over_more_sessions_than_memory_holds)};
    return cmocka_run_group_tests(too_large_to_restart_often, NULL, NULL) || SCRIPT_RUN(tests);
}
