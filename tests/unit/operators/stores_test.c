/* Processors' stores. A record's value is a command on its key, and its timestamp is the time. */
#include "support/script.h"

#include <stdio.h>

#define STORE(...) use_store(WEIR_OPTIONS(store, __VA_ARGS__))

static const char *const names[] = {"s", NULL};
static const weir_query_options *scanned;

static weir_status forward_row(weir_processor *p, const weir_record *row) {
    return row ? weir_processor_forward(p, row) : WEIR_OK;
}

/* Deletes each row of a scan, and forwards it afterwards. */
static weir_status drain(weir_processor *p, weir_store *store) {
    weir_cursor *cursor = weir_store_scan(store, scanned);
    for (const weir_record *row; (row = weir_cursor_next(cursor));) {
        weir_store_put(store, &row->key, NULL);
        weir_processor_forward(p, row);
    }
    return WEIR_OK;
}

static weir_status pair_up(weir_processor *p, weir_store *store) {
    weir_cursor *outer = weir_store_scan(store, scanned);
    for (const weir_record *first; (first = weir_cursor_next(outer));) {
        weir_cursor *inner = weir_store_scan(store, WEIR_OPTIONS(query, .from_key = first->key));
        for (const weir_record *second; (second = weir_cursor_next(inner));) {
            weir_record pair = *first;
            pair.value = second->key;
            weir_processor_forward(p, &pair);
        }
        weir_cursor_close(inner);
    }
    return WEIR_OK;
}

static weir_status run(void *user, weir_processor *p, const weir_record *record) {
    (void)user;
    weir_store *store = weir_processor_store(p, "s");
    const weir_bytes *key = &record->key;
    weir_bytes value = record->value.size > 1 ? weir_bytes_after(record->value, 1) : WEIR_NULL;
    int64_t time_ms = record->timestamp_ms;
    const weir_record *row = NULL;
    switch (record->value.data[0]) {
    case '=': return weir_store_put(store, key, &value);
    case '+': return weir_store_put_at(store, key, time_ms, &value);
    case '[': return weir_store_put_session(store, key, time_ms - 5, time_ms, &value);
    case '?': weir_store_get(store, key, &row); break;
    case '^': weir_store_get_at(store, key, time_ms, &row); break;
    case ']': weir_store_get_session(store, key, time_ms - 5, time_ms, &row); break;
    case '>': /* follows a value that names another key */
        if (weir_store_get(store, key, &row) == WEIR_OK) weir_store_get(store, &row->value, &row);
        break;
    case '*': return drain(p, store);
    default: return pair_up(p, store);
    }
    return forward_row(p, row);
}

static void add_processor(weir_stream *from, const char *name) {
    weir_stream_to(
        script.b,
        weir_stream_process(script.b, &from, 1, name,
                            WEIR_OPTIONS(process, .process = run, .stores = names, .by_key = 1)),
        "out", NULL);
}

static void use_store(const weir_store_options *options) {
    weir_builder_add_store(script.b, "s", options);
    add_processor(script.in, "p");
}

static void a_key_value_store_keeps_the_last_put(void **state) {
    (void)state;
    use_store(NULL);
    GIVES("k:?@1 k:=a@5 k:=b@3 k:?@9", "k:b@3");
    GIVES("j:=k@10 j:>@11 k:=@12 k:?@13", "k:b@3");
    GIVES("~:=a@14 k:^@15 k:[a@16", "!function failed !function failed !function failed");
}

static void a_store_can_be_written_and_scanned_during_a_scan(void **state) {
    (void)state;
    for (int32_t ordered = 0; ordered < 2; ordered++) {
        STORE(.ordered = ordered);
        script_push("b:=1@1 ab:=2@2 a:=3@3 c:=4@4");
        scanned = WEIR_OPTIONS(query, .from_key = weir_bytes_text("b"));
        GIVES("k:p@5", "b:b@1 b:c@1 c:c@4");
        scanned = WEIR_OPTIONS(query, .prefix = weir_bytes_text("a"), .reverse = 1);
        GIVES("k:*@6", "ab:2@2 a:3@3");
        scanned = WEIR_OPTIONS(query, .limit = 1);
        GIVES("k:*@7 k:*@8 k:*@9", "b:1@1 c:4@4");
        scanned = WEIR_OPTIONS(query, .to_ms = 1);
        GIVES("k:*@10", "!function failed");
        script_reset();
    }
}

static void a_window_store_forgets_by_the_latest_start(void **state) {
    (void)state;
    STORE(.kind = WEIR_STORE_WINDOW, .window_ms = 10, .retention_ms = 20);
    GIVES("k:+a@5 k:+b@6 k:+c@6 j:+x@24 k:^@5 k:^@6 k:^@7", "k:a@5 k:c@6");
    GIVES("j:+y@25 k:^@5 k:+d@5", "!late");
    GIVES("j:+@24", "");
    assert_string_equal(script_query("s", NULL), "j[25,35]:y@25 k[6,16]:c@6");
}

static void duplicates_keep_their_order(void **state) {
    (void)state;
    STORE(.kind = WEIR_STORE_WINDOW, .window_ms = 10, .retention_ms = 20, .duplicates = 1);
    GIVES("k:+b@5 k:+a@5 k:+@5 k:+c@4 k:^@5", "k:b@5");
    assert_string_equal(script_query("s", WEIR_OPTIONS(query, .limit = 1)),
                        "k[4,14]:c@4 k[5,15]:b@5 k[5,15]:a@5");
}

static void a_session_store_finds_sessions_that_overlap_a_range(void **state) {
    (void)state;
    STORE(.kind = WEIR_STORE_SESSION, .retention_ms = 100);
    GIVES("k:[a@10 k:[b@20 k:[c@30 k:[d@40 k:[@40 k:]@20 k:]@21", "k:b@20");
    assert_string_equal(script_query("s", WEIR_OPTIONS(query, .from_ms = 20, .to_ms = 25)),
                        "k[15,20]:b@20 k[25,30]:c@30");
    GIVES("k:[e@4 k:[f@110 k:[g@10", "!function failed !late");
}

static void a_versioned_store_answers_as_of_a_time(void **state) {
    (void)state;
    STORE(.kind = WEIR_STORE_VERSIONED, .retention_ms = 100);
    GIVES("k:=a@10 k:=c@30 k:+b@20 j:=z@15 k:?@0", "k:c@30");
    GIVES("k:=@40 k:^@9 k:^@29 k:^@40 k:?@0", "k:b@20");
    assert_string_equal(script_query("s", WEIR_OPTIONS(query, .as_of_ms = 29)), "j:z@15 k:b@20");
    GIVES("x:=x@200 k:^@29 j:^@29 j:=y@99", "j:z@15 !late");
}

static void processors_share_a_store(void **state) {
    (void)state;
    script.options.partition_count = 3;
    use_store(NULL);
    add_processor(weir_stream_from(script.b, "r", NULL), "q");
    GIVES("a:=1@1 b:=2@2 r/c:=3@3 r/a:?@4 r/b:?@5 c:?@6", "a:1@1 b:2@2 c:3@3");
}

static void a_global_table_can_only_be_read(void **state) {
    (void)state;
    script.options.partition_count = 3;
    weir_table_from(script.b, "s", WEIR_OPTIONS(source, .global = 1));
    add_processor(script.in, "p");
    scanned = NULL;
    GIVES("s/a:b@1 s/b:c@2 a:>@3 x:p@4", "b:c@2 a:a@1 a:b@1 b:b@2");
    GIVES("a:=x@5", "!function failed");
}

enum { LARGE_ROWS = 300, LARGE_SIZE = 20000 };

static weir_status put_large(void *user, weir_processor *p, const weir_record *record) {
    static const uint8_t large[LARGE_SIZE];
    (void)user;
    return weir_store_put(weir_processor_store(p, "s"), &record->key,
                          &(weir_bytes){large, sizeof large});
}

static weir_status weigh_all(void *total, weir_processor *p) {
    weir_cursor *cursor = weir_store_scan(weir_processor_store(p, "s"), NULL);
    for (const weir_record *row; (row = weir_cursor_next(cursor));)
        *(size_t *)total += row->value.size;
    return WEIR_OK;
}

static void a_store_larger_than_memory_can_be_scanned(void **state) {
    (void)state;
    size_t total = 0;
    script.options.memory_bytes = 3 << 20;
    weir_builder_add_store(script.b, "s", NULL);
    weir_stream_process(script.b, &script.in, 1, "p",
                        WEIR_OPTIONS(process, .user = &total, .process = put_large,
                                     .finish = weigh_all, .stores = names));
    for (int i = 0; i < LARGE_ROWS; i++) {
        char input[16];
        (void)snprintf(input, sizeof input, "%d:@1", i);
        GIVES(input, "");
    }
    weir_page *page;
    assert_int_equal(weir_driver_query(script.driver, "s", NULL, &page, NULL), WEIR_OK);
    assert_int_equal(weir_page_row_count(page), LARGE_ROWS);
    weir_page_free(page);
    script_finish();
    assert_int_equal(total, LARGE_ROWS * LARGE_SIZE);
}

static void wrong_stores_are_named(void **state) {
    (void)state;
    const struct {
        const weir_store_options *options;
        const char *words;
    } cases[] = {{WEIR_OPTIONS(store, .kind = 4), "step 's': `kind` is not"},
                 {WEIR_OPTIONS(store, .retention_ms = 5), "takes no `retention_ms`"},
                 {WEIR_OPTIONS(store, .duplicates = 1), "only a window store"},
                 {WEIR_OPTIONS(store, .kind = WEIR_STORE_WINDOW), "needs `window_ms`"},
                 {WEIR_OPTIONS(store, .kind = WEIR_STORE_SESSION), "needs a `retention_ms`"},
                 {&(weir_store_options){0}, "struct_size"}};
    for (size_t i = 0; i < WEIR_COUNT(cases); i++) {
        use_store(cases[i].options);
        script_refuses(cases[i].words);
    }
    weir_builder_add_store(script.b, "s", NULL);
    script_refuses("no processor");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(a_key_value_store_keeps_the_last_put),
        SCRIPT_TEST(a_store_can_be_written_and_scanned_during_a_scan),
        SCRIPT_TEST(a_window_store_forgets_by_the_latest_start),
        SCRIPT_TEST(duplicates_keep_their_order),
        SCRIPT_TEST(a_session_store_finds_sessions_that_overlap_a_range),
        SCRIPT_TEST(a_versioned_store_answers_as_of_a_time),
        SCRIPT_TEST(processors_share_a_store),
        SCRIPT_TEST(a_global_table_can_only_be_read),
        SCRIPT_TEST(a_store_larger_than_memory_can_be_scanned),
        SCRIPT_TEST(wrong_stores_are_named),
    };
    return SCRIPT_RUN(tests);
}
