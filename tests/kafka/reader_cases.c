/* What the native reader does when a request fails, a leader changes or memory is short. The rig
 * checks every record that it gives. */
#include "rig.h"

enum { BATCH = 5, RECORDS = 3 * BATCH };

static reading start(void) {
    assert_int_equal(rig_open(true, NULL), WEIR_OK);
    for (int i = 0; i < RECORDS / BATCH; i++) rig_append(0, BATCH);
    return rig_start_reading(0, 0);
}

static void assert_reads_to_the_end(reading *r) {
    rig_read(r);
    assert_int_equal(r->status, WEIR_OK);
    assert_int_equal(r->count, cluster.logs[r->partition].end);
    assert_int_equal(r->end_offset, r->count);
    assert_int_equal(weir_native_fetcher_high_watermark(r->fetcher), r->count);
}

/* Reads a log, and then goes on under a new leader, which takes every kind of request. */
static reading read_with(fault struck) {
    reading r = start();
    cluster.fault = struck;
    rig_read(&r);
    rig_idle(200); /* for any metadata that it wants */
    cluster_move_leader(0, INT64_MAX);
    rig_append(0, BATCH);
    rig_read(&r);
    assert_int_equal(cluster.fault.times, 0);
    return r;
}

/* ---- Failed requests ---- */

static void each_code_has_its_outcome(void **state) {
    (void)state;
    for (weir_api api = WEIR_API_METADATA; api <= WEIR_API_EPOCH_END; api++) {
        EACH_CODE(code) {
            reading r = read_with((fault){api, FAULT_ERROR, code, .times = 1});
            bool is_leaders = api != WEIR_API_METADATA;
            if (code == CODE(TOPIC_AUTHORIZATION_FAILED)) {
                assert_error_has("Read");
            } else if (is_leaders && code == CODE(OFFSET_OUT_OF_RANGE)) {
                assert_true(r.is_out_of_range);
            } else if (is_leaders &&
                       IS_AMONG(code, CODE(INVALID_MSG), CODE(UNSUPPORTED_COMPRESSION_TYPE))) {
                assert_int_equal(r.status, WEIR_CORRUPT);
                assert_error_has("partition 0 of topic 't'");
            } else {
                assert_int_equal(r.end_offset, RECORDS + BATCH);
                assert_int_equal(r.count, RECORDS + BATCH);
                assert_true(cluster.counts[WEIR_API_METADATA] >= 3);
            }
            rig_close();
        }
    }
}

static void a_request_that_is_lost_in_any_way_is_repeated(void **state) {
    (void)state;
    for (weir_api api = 0; api <= WEIR_API_EPOCH_END; api++) {
        for (fault_kind kind = FAULT_LOST_REQUEST; kind < FAULT_KIND_COUNT; kind++) {
            assert_int_equal(read_with((fault){api, kind, .times = 2}).count, RECORDS + BATCH);
            rig_close();
        }
    }
}

static void an_error_that_lasts_is_logged_once(void **state) {
    (void)state;
    assert_int_equal(
        read_with((fault){WEIR_API_FETCH, FAULT_ERROR, CODE(UNKNOWN), .times = 9}).count,
        RECORDS + BATCH);
    assert_string_equal(rig.warnings, "fetch failed;");
    rig_close();
}

static void it_sends_nothing_while_a_quota_bars_it(void **state) {
    (void)state;
    reading r = start();
    cluster.throttle_ms = 30000;
    rig_idle(29000);
    assert_int_equal(cluster.counts[WEIR_API_FETCH], 1);
    assert_reads_to_the_end(&r);
    rig_close();
}

static void an_idle_reader_asks_seldom_and_logs_in_again_in_time(void **state) {
    (void)state;
    reading r = start();
    assert_reads_to_the_end(&r);
    rig_idle(SESSION_MS / 2);
    size_t connection_count = wires_connection_count;
    size_t login_count = cluster.counts[WEIR_API_SASL_AUTHENTICATE];
    cluster.counts[WEIR_API_FETCH] = 0;
    rig_idle(SESSION_MS / 2);
    assert_in_range(cluster.counts[WEIR_API_FETCH], 1, SESSION_MS / 2 / 1000 + 1);
    assert_int_equal(cluster.counts[WEIR_API_SASL_AUTHENTICATE], login_count + 1);
    assert_int_equal(wires_connection_count, connection_count);
    rig_close();
}

static void a_failing_partition_costs_the_others_no_connections(void **state) {
    (void)state;
    reading r = start();
    rig_start_reading(1, 0);
    assert_reads_to_the_end(&r);
    rig_idle(5000);
    size_t connection_count = wires_connection_count;
    cluster.logs[1].code = CODE(KAFKA_STORAGE_ERROR);
    rig_idle(5000);
    assert_int_equal(wires_connection_count, connection_count);
    rig_close();
}

/* ---- Logs that change ---- */

static void a_leader_that_lacks_fetched_records_is_noticed(void **state) {
    (void)state;
    for (int is_recreated = 0; is_recreated < 2; is_recreated++) {
        assert_int_equal(rig_open(true, NULL), WEIR_OK);
        cluster.logs[0].epoch = 3;
        for (int i = 0; i < RECORDS / BATCH; i++) rig_append(0, BATCH);
        reading r = rig_start_reading(0, 0);
        assert_reads_to_the_end(&r);
        cluster_move_leader(0, is_recreated ? 0 : RECORDS - BATCH);
        if (is_recreated) cluster.logs[0].epoch = 0;
        for (int i = 0; i < 9; i++) rig_append(0, BATCH);
        rig_read(&r);
        assert_true(r.is_out_of_range);
        assert_int_equal(r.count, RECORDS);
        assert_string_equal(rig.warnings, "log truncated;");
        rig_close();
    }
}

static void it_stops_at_a_damaged_batch_and_names_its_offset(void **state) {
    (void)state;
    for (int checks_crc = 0; checks_crc < 2; checks_crc++) {
        assert_int_equal(rig_open(true, checks_crc ? NULL : "check.crcs=false"), WEIR_OK);
        rig_append(0, BATCH);
        size_t start = cluster.logs[0].batches.size;
        rig_append(0, BATCH);
        cluster.logs[0].batches.own[start + WEIR_BATCH_HEADER_SIZE] ^= 2; /* a record's length */
        reading r = rig_start_reading(0, 0);
        rig_read(&r);
        assert_int_equal(r.count, BATCH);
        assert_int_equal(r.status, WEIR_CORRUPT);
        assert_error_has("at offset 5");
        rig_close();
    }
}

static void the_end_is_where_an_open_transaction_starts(void **state) {
    (void)state;
    assert_int_equal(rig_open(true, NULL), WEIR_OK);
    assert_int_equal(rig_insist(weir_native_writer_start), WEIR_OUTCOME_DONE);
    assert_int_equal(rig_transact(0, 8), WEIR_OUTCOME_DONE);
    assert_int_equal(rig_insist(weir_native_writer_begin), WEIR_OUTCOME_DONE);
    assert_int_equal(rig_produce(8, 16), WEIR_OUTCOME_DONE);
    assert_int_equal(rig_insist(weir_native_writer_flush), WEIR_OUTCOME_DONE);
    reading r = rig_start_reading(0, 0);
    rig_read(&r);
    assert_int_equal(r.end_offset, 5);
    assert_int_equal(weir_native_fetcher_high_watermark(r.fetcher), 9);
    assert_true(weir_native_fetcher_has_advanced(r.fetcher));
    assert_false(weir_native_fetcher_has_advanced(r.fetcher));
    assert_int_equal(rig_insist(weir_native_writer_abort), WEIR_OUTCOME_DONE);
    rig_read(&r);
    assert_int_equal(r.end_offset, 10);
    assert_int_equal(r.count, 4);
    assert_true(weir_native_fetcher_has_advanced(r.fetcher));
    rig_close();
}

static void two_fetchers_read_one_partition_from_within_a_batch(void **state) {
    (void)state;
    reading first = start();
    reading second = rig_start_reading(0, BATCH + 2);
    assert_reads_to_the_end(&second);
    assert_reads_to_the_end(&first);
    rig_close();
}

/* ---- Memory ---- */

static void batches_larger_than_the_budget_take_turns(void **state) {
    (void)state;
    assert_int_equal(rig_open(true, NULL), WEIR_OK);
    rig.value_bytes = 30000;
    for (int i = 0; i < 3 * PARTITIONS; i++) rig_append(i % PARTITIONS, 20);
    size_t batch_bytes = cluster.logs[0].batches.size / 3;
    assert_true(batch_bytes > rig.reader.most_queued_bytes);
    reading readings[] = {rig_start_reading(0, 0), rig_start_reading(1, 0)};
    /* Each is left alone in the middle of a batch, while the other one needs the room. */
    for (int64_t goal = 7; goal < 60; goal += 7) {
        for (reading *r = readings; r < readings + PARTITIONS; r++) {
            for (int turn = 0; r->count < goal; turn++) {
                assert_true(turn < 1000);
                rig_fetch(r);
                assert_true(rig.reader.memory.queued_bytes <= PARTITIONS * batch_bytes);
            }
        }
    }
    for (reading *r = readings; r < readings + PARTITIONS; r++)
        if (r->end_offset == WEIR_NO_OFFSET) assert_reads_to_the_end(r);
    rig_close();
}

/* Its tasks would otherwise go on taking the partition for empty. */
static void records_after_a_reported_end_keep_their_room(void **state) {
    (void)state;
    reading first = start();
    assert_reads_to_the_end(&first);
    rig.value_bytes = 30000;
    rig_append(0, 20);
    rig_append(1, 20);
    rig_idle(1000);
    assert_true(rig.reader.memory.queued_bytes > rig.reader.most_queued_bytes);
    reading second = rig_start_reading(1, 0);
    for (int turn = 0; turn < 100; turn++) rig_fetch(&second);
    assert_true(
        weir_native_fetcher_has_advanced(second.fetcher)); /* it waits, but is not stalled */
    rig_fetch(&first);
    assert_true(first.count > RECORDS);
    rig_close();
}

static void it_fetches_ahead_only_within_the_budget(void **state) {
    (void)state;
    assert_int_equal(rig_open(true, NULL), WEIR_OK);
    rig.value_bytes = 1000;
    for (int i = 0; i < 400; i++) rig_append(i % PARTITIONS, 10);
    reading readings[] = {rig_start_reading(0, 0), rig_start_reading(1, 0)};
    rig_idle(5000);
    assert_in_range(rig.reader.memory.queued_bytes, 1, rig.reader.most_queued_bytes);
    for (size_t i = 0; i < PARTITIONS; i++) assert_reads_to_the_end(&readings[i]);
    rig_close();
}

int run_reader_cases(void) {
    const struct CMUnitTest reader[] = {
        cmocka_unit_test(each_code_has_its_outcome),
        cmocka_unit_test(a_request_that_is_lost_in_any_way_is_repeated),
        cmocka_unit_test(an_error_that_lasts_is_logged_once),
        cmocka_unit_test(it_sends_nothing_while_a_quota_bars_it),
        cmocka_unit_test(an_idle_reader_asks_seldom_and_logs_in_again_in_time),
        cmocka_unit_test(a_failing_partition_costs_the_others_no_connections),
        cmocka_unit_test(a_leader_that_lacks_fetched_records_is_noticed),
        cmocka_unit_test(it_stops_at_a_damaged_batch_and_names_its_offset),
        cmocka_unit_test(the_end_is_where_an_open_transaction_starts),
        cmocka_unit_test(two_fetchers_read_one_partition_from_within_a_batch),
        cmocka_unit_test(batches_larger_than_the_budget_take_turns),
        cmocka_unit_test(records_after_a_reported_end_keep_their_room),
        cmocka_unit_test(it_fetches_ahead_only_within_the_budget),
    };
    return cmocka_run_group_tests(reader, NULL, NULL);
}
