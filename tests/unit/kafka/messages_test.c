/* Requests and replies, in the forms that the tests with brokers do not come across. */
#include "kafka/protocol/replies.h"
#include "support/script.h"

#define BYTES(literal) weir_bytes_of(literal, sizeof(literal) - 1)
#define I32(low) "\0\0\0" low
#define I64(low) "\0\0\0\0\0\0\0" low
#define MINUS_ONE "\xff\xff\xff\xff"

static weir_reply open_whole(weir_api api, weir_bytes bytes) {
    weir_reply reply;
    for (size_t size = 0; size < bytes.size; size++)
        assert_false(weir_reply_open(&reply, api, weir_bytes_of(bytes.data, size)));
    assert_true(weir_reply_open(&reply, api, bytes));
    return reply;
}

static weir_partition_reply next(weir_reply *reply, const char *topic, int32_t partition,
                                 int code) {
    weir_partition_reply found;
    assert_true(weir_reply_next_partition(reply, &found));
    assert_true(weir_reply_is_for(&found, topic, partition));
    assert_int_equal(found.code, code);
    return found;
}

/* clang-format off */
static void offsets_are_grouped_by_topic_and_the_first_of_a_partition_counts(void **state) {
    (void)state;
    const weir_partition_offset offsets[] = {{"x", 1, 5}, {"y", 1, 6}, {"x", 2, 7}, {"x", 1, 4}};
    const weir_transactional_id id = {"t", {3, 4}};
    const weir_group_identity member = {"g", "i", "m", 9};
    weir_buf out = {0};
    assert_int_equal(weir_request_commit_offsets(&out, &id, &member, offsets, 4), 3);
    assert_true(weir_bytes_equal(weir_buf_bytes(&out), BYTES(
        "\2t\2g" I64("\3") "\0\4" I32("\11") "\2m\2i" "\3"
        "\2x\3" I32("\1") I64("\5") MINUS_ONE "\1\0" I32("\2") I64("\7") MINUS_ONE "\1\0" "\0"
        "\2y\2" I32("\1") I64("\6") MINUS_ONE "\1\0" "\0"
        "\0")));
    weir_buf_release(&out);
}

static void tagged_fields_and_empty_topics_are_skipped(void **state) {
    (void)state;
    weir_reply reply = open_whole(WEIR_API_COMMIT_OFFSETS, BYTES(
        "\1\7\2zz" I32("\5") "\4"
        "\2x\2" I32("\1") "\0\26" "\1\0\1z" "\1\3\0"
        "\2y\1" "\1\0\1z"
        "\2z\2" I32("\2") "\0\0" "\0" "\0"));
    assert_int_equal(reply.throttle_ms, 5);
    next(&reply, "x", 1, 22);
    next(&reply, "z", 2, 0);
    assert_false(weir_reply_next_partition(&reply, &(weir_partition_reply){0}));
}

static void a_fetch_may_have_null_lists(void **state) {
    (void)state;
    weir_reply reply = open_whole(WEIR_API_FETCH, BYTES(
        I32("\0") "\0\0" I32("\0") I32("\1") "\0\1x" I32("\1")
        I32("\3") "\0\0" I64("\7") I64("\6") I64("\1") MINUS_ONE MINUS_ONE MINUS_ONE));
    weir_partition_reply found = next(&reply, "x", 3, 0);
    assert_int_equal(found.high_watermark, 7);
    assert_int_equal(found.stable_offset, 6);
    assert_int_equal(found.aborted.size + found.batches.size, 0);
}

static void a_quota_for_producing_comes_last(void **state) {
    (void)state;
    weir_reply reply = open_whole(WEIR_API_PRODUCE, BYTES(
        I32("\1") "\0\1x" I32("\1")
        I32("\0") "\0\127" I64("\2") I64("\0") I64("\0") I32("\1") I32("\0") "\0\1y" "\0\1z"
        I32("\7")));
    assert_int_equal(reply.throttle_ms, 7);
    assert_int_equal(next(&reply, "x", 0, 87).offset, 2);
}

static void only_a_range_that_holds_the_version_is_an_offer(void **state) {
    (void)state;
    weir_reply reply = open_whole(WEIR_API_VERSIONS, BYTES(
        "\0\0" "\4"
        "\0\0" "\0\0" "\0\7" "\0"     /* Produce, too old */
        "\0\1" "\0\4" "\0\13" "\0"    /* Fetch */
        "\0\3" "\0\10" "\0\14" "\0")); /* Metadata, too new */
    assert_int_equal(reply.offered, 1U << WEIR_API_FETCH);
}
/* clang-format on */

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(offsets_are_grouped_by_topic_and_the_first_of_a_partition_counts),
        cmocka_unit_test(tagged_fields_and_empty_topics_are_skipped),
        cmocka_unit_test(a_fetch_may_have_null_lists),
        cmocka_unit_test(a_quota_for_producing_comes_last),
        cmocka_unit_test(only_a_range_that_holds_the_version_is_an_offer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
