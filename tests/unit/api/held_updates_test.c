/* Holding a table's updates back changes when a join's results come, and never its final rows. */
#include "base/hash.h"
#include "support/script.h"

#include <stdio.h>

enum { KEYS = 2, SEEDS = 20, UPDATES = 14, ROW_BYTES = 16 };
typedef enum holding { PLAIN, COALESCED, COALESCED_THEN_FILTERED, SUPPRESSED, HOLDINGS } holding;
typedef struct pipeline {
    holding sides[2];
    int32_t type;
    bool is_foreign;
} pipeline;

static weir_status keep_all(void *user, const weir_record *record, int64_t *out, weir_buf *note) {
    (void)user, (void)record, (void)note;
    *out = 1;
    return WEIR_OK;
}

static weir_table *side(const char *topic, holding how) {
    weir_table *table = weir_table_from(script.b, topic, NULL);
    char name[16];
    (void)snprintf(name, sizeof name, "%s-held", topic);
    if (how == PLAIN) return table;
    if (how == SUPPRESSED)
        return weir_table_suppress(script.b, table, name,
                                   WEIR_OPTIONS(suppress, .time_limit_ms = 3));
    table = weir_table_coalesce(script.b, table, name, NULL);
    if (how == COALESCED) return table;
    return weir_table_filter(script.b, table, NULL, WEIR_OPTIONS(filter, .keep = keep_all));
}

static weir_status keep_last(void *user, const weir_record *record, weir_buf *note) {
    (void)note;
    char(*rows)[ROW_BYTES] = user;
    (void)snprintf(rows[record->key.data[0] - '0'], ROW_BYTES, "%.*s", (int)record->value.size,
                   record->value.data ? (const char *)record->value.data : "");
    return WEIR_OK;
}

static void run(pipeline p, uint64_t seed, char rows[KEYS][ROW_BYTES]) {
    script_reset();
    weir_table *left = side("l", p.sides[0]);
    weir_table *right = side("r", p.sides[1]);
    weir_table *joined = (p.is_foreign ? weir_table_join_foreign : weir_table_join)(
        script.b, left, right, "join",
        WEIR_OPTIONS(join, .joiner = join_with_plus, .type = p.type,
                     .foreign_key = p.is_foreign ? after_slash : NULL));
    weir_stream_foreach(script.b, weir_table_to_stream(script.b, joined), NULL,
                        WEIR_OPTIONS(peek, .visit = keep_last, .user = rows));
    for (int time_ms = 1; time_ms <= UPDATES; time_ms++) {
        uint64_t dice = weir_hash(weir_bytes_of(&time_ms, sizeof time_ms), seed);
        char value[ROW_BYTES] = "~";
        char input[2 * ROW_BYTES];
        if (dice % 5 > 1)
            (void)snprintf(value, sizeof value, "%d/%d", time_ms, (int)(dice >> 8) & 1);
        (void)snprintf(input, sizeof input, "%c/%d:%s@%d", "lr"[dice >> 9 & 1],
                       (int)(dice >> 10) & 1, value, time_ms);
        script_push(input);
        if ((dice >> 11) % 4 == 0) script_commit();
    }
    script_finish();
}

static void compare_holdings(int32_t type, bool is_foreign) {
    int row_count = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        char expected[KEYS][ROW_BYTES] = {0};
        run((pipeline){{PLAIN, PLAIN}, type, is_foreign}, seed, expected);
        for (int pair = 1; pair < HOLDINGS * HOLDINGS; pair++) {
            char found[KEYS][ROW_BYTES] = {0};
            pipeline p = {
                {(holding)(pair / HOLDINGS), (holding)(pair % HOLDINGS)}, type, is_foreign};
            run(p, seed, found);
            for (int key = 0; key < KEYS; key++) assert_string_equal(found[key], expected[key]);
        }
        row_count += (expected[0][0] != 0) + (expected[1][0] != 0);
    }
    assert_in_range(row_count, 1, KEYS * SEEDS - 1);
}

static void joins_on_the_key_end_alike(void **state) {
    (void)state;
    for (int32_t type = WEIR_JOIN_INNER; type <= WEIR_JOIN_OUTER; type++)
        compare_holdings(type, false);
}

static void joins_on_a_foreign_key_end_alike(void **state) {
    (void)state;
    compare_holdings(WEIR_JOIN_INNER, true);
    compare_holdings(WEIR_JOIN_LEFT, true);
}

/* Were the join to see a held delete early, neither delete would find a result to take back. */
static void a_join_sees_a_coalesced_row_as_it_was_last_sent(void **state) {
    (void)state;
    weir_table *left =
        weir_table_coalesce(script.b, weir_table_from(script.b, "l", NULL), "last", NULL);
    weir_table *joined = weir_table_join(script.b, left, weir_table_from(script.b, "r", NULL),
                                         "join", WEIR_OPTIONS(join, .joiner = join_with_plus));
    weir_table_to(script.b, joined, "out", NULL);
    script_push("l/k:a@1");
    script_commit();
    GIVES("l/k:b@2 r/k:x@3", "k:a+x@3");
    assert_string_equal(script_commit(), "k:b+x@3");
    GIVES("l/k:~@4 r/k:~@5", "k:~@5");
    assert_string_equal(script_commit(), "");
}

static void an_audit_leaves_held_updates_as_they_are(void **state) {
    (void)state;
    weir_table *table = weir_table_from(script.b, "l", NULL);
    weir_table_to(script.b, weir_table_coalesce(script.b, table, "last", NULL), "out", NULL);
    GIVES("l/b:1@1 l/a:2@2", "");
    assert_int_equal(weir_driver_audit(script_driver(), NULL), WEIR_OK);
    assert_string_equal(script_commit(), "b:1@1 a:2@2");
}

int main(void) {
    const struct CMUnitTest tests[] = {SCRIPT_TEST(joins_on_the_key_end_alike),
                                       SCRIPT_TEST(joins_on_a_foreign_key_end_alike),
                                       SCRIPT_TEST(a_join_sees_a_coalesced_row_as_it_was_last_sent),
                                       SCRIPT_TEST(an_audit_leaves_held_updates_as_they_are)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
