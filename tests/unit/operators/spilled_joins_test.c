/* Joins that seek all the entries of one key, once those have left memory. Only even keys have
 * entries. Keys are binary numbers, so they are full of the byte that escaping treats apart. */
#include "driver/driver.h"
#include "state/changelog.h"
#include "support/script.h"

enum { KEYS = 40000, KEY_BYTES = 8, LONG_MS = 1000000 };

static size_t result_count;

/* An order is its user's key, and so is the row that it must meet. */
static weir_status count_match(void *user, const weir_match *match, weir_buf *out) {
    (void)user;
    assert_true(weir_bytes_equal(match->left, match->right));
    result_count++;
    return weir_buf_append(out, "", 0);
}

static weir_status whole_value(void *user, const weir_record *record, weir_buf *out) {
    (void)user;
    return weir_buf_append(out, record->value.data, record->value.size);
}

static weir_status discard(void *user, const weir_record *const *records, size_t count) {
    (void)user, (void)records, (void)count;
    return WEIR_OK;
}

static weir_kv_pool_figures figures(void) {
    return weir_kv_pool_measure(script_driver()->pool);
}

/* Every other key from `first` on. A null `value` stands for the key. */
static void push(const char *topic, int64_t first, int64_t timestamp_ms, const char *value) {
    for (int64_t id = first; id < (int64_t)2 * KEYS; id += 2) {
        uint8_t key[KEY_BYTES];
        weir_put_i64(key, id);
        weir_record record = script_record("k:v@0");
        record.topic = topic;
        record.timestamp_ms = timestamp_ms;
        record.key = weir_bytes_of(key, sizeof key);
        record.value = value ? weir_bytes_text(value) : record.key;
        assert_int_equal(weir_driver_push(script_driver(), &record, 1, NULL), WEIR_OK);
    }
}

static void only_even_keys_match_or_reach_the_disk(const char *topic, int64_t timestamp_ms) {
    weir_kv_pool_figures before = figures();
    assert_true(before.evictions > KEYS / 2);
    assert_int_equal(weir_driver_audit(script_driver(), NULL), WEIR_OK);
    before = figures();
    result_count = 0;
    push(topic, 1, timestamp_ms, NULL);
    assert_int_equal(result_count, 0);
    assert_in_range(figures().disk_reads - before.disk_reads, 0, KEYS / 10);
    push(topic, 0, timestamp_ms, NULL);
    assert_int_equal(result_count, KEYS);
}

static void limit_memory(void) {
    script.options.memory_bytes = 4 << 20;
    script.options.on_output = discard;
}

static void subscriptions_to_a_foreign_key(void **state) {
    (void)state;
    limit_memory();
    weir_builder *b = script.b;
    weir_table *joined = weir_table_join_foreign(
        b, weir_table_from(b, "orders", NULL), weir_table_from(b, "users", NULL), "join",
        WEIR_OPTIONS(join, .foreign_key = whole_value, .joiner = count_match));
    weir_table_to(b, joined, "out", NULL);
    push("orders", 0, 1, NULL);
    only_even_keys_match_or_reach_the_disk("users", 2);
}

static void join_orders(const weir_source_options *users, int64_t wait_ms) {
    limit_memory();
    weir_builder *b = script.b;
    weir_stream *joined = weir_stream_join_table(
        b, weir_stream_from(b, "orders", NULL), weir_table_from(b, "users", users), "join",
        WEIR_OPTIONS(join, .joiner = count_match, .wait_ms = wait_ms));
    weir_stream_to(b, joined, "out", NULL);
}

static void records_that_wait_for_a_row(void **state) {
    (void)state;
    join_orders(NULL, LONG_MS);
    push("orders", 0, 1, NULL);
    only_even_keys_match_or_reach_the_disk("users", 2);
}

static void the_history_of_a_table(void **state) {
    (void)state;
    join_orders(WEIR_OPTIONS(source, .history_ms = LONG_MS), 0);
    push("users", 0, 10, NULL);
    push("users", 0, 30, "too new");
    only_even_keys_match_or_reach_the_disk("orders", 20);
}

static void push_version(int64_t timestamp_ms) {
    weir_record record = script_record("users/k:k@0");
    record.timestamp_ms = timestamp_ms;
    assert_int_equal(weir_driver_push(script_driver(), &record, 1, NULL), WEIR_OK);
}

static void one_keys_history_expires_at_once(void **state) {
    (void)state;
    enum { VERSIONS = 5 * KEYS };
    join_orders(WEIR_OPTIONS(source, .history_ms = LONG_MS), 0);
    for (int64_t time_ms = 0; time_ms < VERSIONS; time_ms++) push_version(time_ms);
    assert_true(figures().evictions > VERSIONS / 2);
    for (int64_t time_ms = 0; time_ms < 10; time_ms++) push_version((int64_t)2 * LONG_MS + time_ms);
    result_count = 0;
    script_push("orders/k:k@1500000");
    assert_int_equal(result_count, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(subscriptions_to_a_foreign_key), SCRIPT_TEST(records_that_wait_for_a_row),
        SCRIPT_TEST(the_history_of_a_table), SCRIPT_TEST(one_keys_history_expires_at_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
