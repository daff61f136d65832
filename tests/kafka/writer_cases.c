/* What the native writer does when a request fails. Every case ends by reading the partitions,
 * which must hold each committed record once and in order. */
#include "rig.h"

#include "base/hash.h"
#include "sim/allocator.h"

#define DONE WEIR_OUTCOME_DONE
#define ABORT WEIR_OUTCOME_ABORT
#define REFUSED WEIR_OUTCOME_REFUSED
#define FATAL WEIR_OUTCOME_FATAL
#define STOP WEIR_OUTCOME_STOP

enum { RECORDS = 24 }; /* six batches for each partition, which is one more than may be in flight */

static void start(bool is_transactional, const char *setting) {
    assert_int_equal(rig_open(is_transactional, setting), WEIR_OK);
    assert_int_equal(rig_insist(weir_native_writer_start), DONE);
}

static void finish(int64_t end) {
    assert_committed(end);
    rig_close();
}

/* ---- Every error code ---- */

static bool passes(int code) {
    return IS_AMONG(
        code, CODE(UNKNOWN_TOPIC_OR_PART), CODE(LEADER_NOT_AVAILABLE),
        CODE(NOT_LEADER_FOR_PARTITION), CODE(REQUEST_TIMED_OUT), CODE(BROKER_NOT_AVAILABLE),
        CODE(REPLICA_NOT_AVAILABLE), CODE(NETWORK_EXCEPTION), CODE(COORDINATOR_LOAD_IN_PROGRESS),
        CODE(COORDINATOR_NOT_AVAILABLE), CODE(NOT_COORDINATOR), CODE(NOT_ENOUGH_REPLICAS),
        CODE(NOT_ENOUGH_REPLICAS_AFTER_APPEND), CODE(CONCURRENT_TRANSACTIONS),
        CODE(OPERATION_NOT_ATTEMPTED), CODE(KAFKA_STORAGE_ERROR), CODE(FENCED_LEADER_EPOCH),
        CODE(UNKNOWN_LEADER_EPOCH));
}

static bool needs_the_user(int code) {
    return IS_AMONG(code, CODE(TOPIC_EXCEPTION), CODE(TOPIC_AUTHORIZATION_FAILED),
                    CODE(GROUP_AUTHORIZATION_FAILED), CODE(CLUSTER_AUTHORIZATION_FAILED),
                    CODE(TRANSACTIONAL_ID_AUTHORIZATION_FAILED), CODE(UNSUPPORTED_VERSION),
                    CODE(UNSUPPORTED_FOR_MESSAGE_FORMAT), CODE(UNSUPPORTED_COMPRESSION_TYPE),
                    CODE(INVALID_TRANSACTION_TIMEOUT));
}

static bool fences(int code) {
    return IS_AMONG(code, CODE(INVALID_PRODUCER_EPOCH), CODE(PRODUCER_FENCED),
                    CODE(INVALID_TXN_STATE), CODE(INVALID_PRODUCER_ID_MAPPING),
                    CODE(TRANSACTION_COORDINATOR_FENCED));
}

static bool blames_a_record(int code) {
    return IS_AMONG(code, CODE(INVALID_MSG), CODE(MSG_SIZE_TOO_LARGE), CODE(RECORD_LIST_TOO_LARGE),
                    CODE(INVALID_TIMESTAMP), CODE(POLICY_VIOLATION), CODE(INVALID_RECORD));
}

static weir_outcome outcome_of(weir_api api, int code) {
    if (passes(code)) return DONE;
    if (needs_the_user(code)) return STOP;
    if (blames_a_record(code) && (api == WEIR_API_PRODUCE || api == WEIR_API_ADD_PARTITIONS))
        return REFUSED;
    return fences(code) || api == WEIR_API_END_TRANSACTION ? FATAL : ABORT;
}

static void expect(weir_outcome outcome, weir_outcome expected, fault struck) {
    assert_int_equal(cluster.fault.times, 0);
    assert_int_equal(rig.error != NULL, outcome == STOP);
    if (outcome != expected)
        fail_msg("fault %d with code %d in %s gave outcome %d, not %d: %s", struck.kind,
                 struck.code, weir_api_forms[struck.api].name, outcome, expected,
                 rig.writer.reason);
}

/* The fault strikes the second of three transactions. */
static void transact_with(fault struck, weir_outcome expected) {
    start(true, NULL);
    assert_int_equal(rig_transact(0, RECORDS), DONE);
    cluster.fault = struck;
    int64_t next = 2 * RECORDS;
    weir_outcome outcome = rig_transact(RECORDS, next);
    expect(outcome, expected, struck);
    if (outcome != DONE) next = rig_recover(outcome, RECORDS);
    assert_int_equal(rig_transact(next, 3 * RECORDS), DONE);
    finish(3 * RECORDS);
}

static void each_code_in_a_transaction_has_its_outcome(void **state) {
    (void)state;
    for (weir_api api = WEIR_API_PRODUCE; api < WEIR_API_COUNT; api++) {
        if (api == WEIR_API_FIND_COORDINATOR || api == WEIR_API_INIT_PRODUCER) continue;
        EACH_CODE(code)
        transact_with((fault){api, FAULT_ERROR, code, .times = 1}, outcome_of(api, code));
    }
}

static void each_code_at_the_start_has_its_outcome(void **state) {
    (void)state;
    for (weir_api api = WEIR_API_VERSIONS; api <= WEIR_API_INIT_PRODUCER; api++) {
        if (api >= WEIR_API_METADATA && api <= WEIR_API_PRODUCE) continue;
        EACH_CODE(code) {
            assert_int_equal(rig_open(true, NULL), WEIR_OK);
            fault struck = cluster.fault = (fault){api, FAULT_ERROR, code, .times = 1};
            weir_outcome expected = passes(code) ? DONE : needs_the_user(code) ? STOP : FATAL;
            if (api == WEIR_API_VERSIONS) expected = FATAL; /* and librdkafka takes over */
            if (api == WEIR_API_SASL_HANDSHAKE || api == WEIR_API_SASL_AUTHENTICATE)
                expected = STOP;
            expect(rig_insist(weir_native_writer_start), expected, struck);
            rig_close();
        }
    }
}

static void each_code_for_a_topic_has_its_outcome(void **state) {
    (void)state;
    EACH_CODE(code) {
        assert_int_equal(rig_open(true, NULL), WEIR_OK);
        fault struck = cluster.fault = (fault){WEIR_API_METADATA, FAULT_ERROR, code, .times = 1};
        assert_int_equal(rig_insist(weir_native_writer_start), DONE);
        expect(rig_transact(0, RECORDS), needs_the_user(code) ? STOP : DONE, struck);
        rig_close();
    }
}

/* ---- Lost and unclear answers ---- */

static void a_request_that_is_lost_in_any_way_is_repeated(void **state) {
    (void)state;
    for (weir_api api = 0; api < WEIR_API_COUNT; api++) {
        if (api == WEIR_API_FETCH || api == WEIR_API_EPOCH_END) continue;
        for (fault_kind kind = FAULT_LOST_REQUEST; kind < FAULT_KIND_COUNT; kind++) {
            for (int skipped = 0; skipped < (api == WEIR_API_PRODUCE ? 6 : 1); skipped++) {
                assert_int_equal(rig_open(true, "socket.timeout.ms=500"), WEIR_OK);
                fault struck = cluster.fault = (fault){api, kind, .skipped = skipped, .times = 2};
                assert_int_equal(rig_insist(weir_native_writer_start), DONE);
                /* A leader may wait for its replicas for as long as the transaction lasts. */
                bool times_out = api == WEIR_API_PRODUCE && kind == FAULT_SILENCE;
                if (times_out) cluster.fault.times = 1;
                weir_outcome outcome = rig_transact(0, RECORDS);
                expect(outcome, times_out ? ABORT : DONE, struck);
                assert_int_equal(rig_transact(times_out ? rig_recover(outcome, 0) : RECORDS, 99),
                                 DONE);
                finish(99);
            }
        }
    }
}

static void an_error_after_the_work_was_done_repeats_nothing(void **state) {
    (void)state;
    for (weir_api api = WEIR_API_PRODUCE; api < WEIR_API_COUNT; api++) {
        if (api == WEIR_API_FIND_COORDINATOR || api == WEIR_API_INIT_PRODUCER) continue;
        transact_with((fault){api, FAULT_ERROR_AFTER, CODE(REQUEST_TIMED_OUT), .times = 3}, DONE);
        transact_with((fault){api, FAULT_ERROR_AFTER, CODE(UNKNOWN), .times = 1},
                      api == WEIR_API_END_TRANSACTION ? FATAL : ABORT);
    }
}

static void a_late_commit_does_not_end_the_next_transaction(void **state) {
    (void)state;
    start(true, NULL);
    cluster.fault = (fault){WEIR_API_END_TRANSACTION, FAULT_LATE_REQUEST, .times = 1};
    assert_int_equal(rig_transact(0, RECORDS), DONE);
    assert_int_equal(rig_insist(weir_native_writer_begin), DONE);
    assert_int_equal(rig_produce(RECORDS, 99), DONE);
    assert_int_equal(rig_insist(weir_native_writer_flush), DONE);
    cluster_serve_late_requests();
    assert_int_equal(rig_insist(weir_native_writer_abort), DONE);
    finish(RECORDS);
}

static void a_late_batch_does_not_land_behind_the_abort(void **state) {
    (void)state;
    start(true, NULL);
    cluster.fault = (fault){WEIR_API_PRODUCE, FAULT_LATE_REQUEST, .times = 1000};
    assert_int_equal(rig_transact(0, RECORDS), ABORT);
    assert_int_equal(rig_insist(weir_native_writer_abort), FATAL);
    assert_int_equal(cluster.counts[WEIR_API_END_TRANSACTION], 0);
    cluster.fault.times = 0;
    assert_int_equal(rig_insist(weir_native_writer_start), DONE);
    cluster_serve_late_requests();
    assert_int_equal(rig_transact(0, RECORDS), DONE);
    finish(RECORDS);
}

static void a_fenced_producer_does_not_take_its_id_back(void **state) {
    (void)state;
    for (int has_doubt = 0; has_doubt < 2; has_doubt++) {
        start(true, NULL);
        cluster.fault = (fault){WEIR_API_END_TRANSACTION, FAULT_LOST_REPLY, .times = has_doubt};
        assert_int_equal(rig_transact(0, RECORDS), DONE);
        cluster_fence();
        int16_t epoch = cluster.producer.epoch;
        assert_int_equal(rig_transact(RECORDS, 99), FATAL);
        assert_int_equal(cluster.producer.epoch, epoch);
        finish(RECORDS);
    }
}

/* ---- Sequence numbers ---- */

/* A broker takes any number for a producer's first, so it would take the second batch too. */
static void the_first_batch_travels_alone(void **state) {
    (void)state;
    start(false, NULL);
    cluster.fault = (fault){WEIR_API_PRODUCE, FAULT_ERROR, CODE(NOT_ENOUGH_REPLICAS), .times = 1};
    assert_int_equal(rig_transact(0, RECORDS), DONE);
    finish(RECORDS);
}

static void no_more_batches_are_in_flight_than_a_broker_remembers(void **state) {
    (void)state;
    start(false, NULL);
    assert_int_equal(rig_transact(0, RECORDS), DONE);
    assert_int_equal(rig_insist(weir_native_writer_begin), DONE);
    cluster.fault = (fault){WEIR_API_PRODUCE, FAULT_LOST_REPLY, .times = 9};
    assert_int_equal(rig_produce(RECORDS, 400), DONE);
    assert_int_equal(rig_insist(weir_native_writer_flush), DONE);
    assert_int_equal(weir_sender_delivered(&rig.writer.sender, &rig.topic, 1), 200);
    finish(400);
}

static void a_new_leader_gets_nothing_while_the_old_one_has_a_batch(void **state) {
    (void)state;
    start(true, NULL);
    assert_int_equal(rig_transact(0, RECORDS), DONE);
    assert_int_equal(rig_insist(weir_native_writer_begin), DONE);
    cluster.fault = (fault){WEIR_API_PRODUCE, FAULT_SILENCE, .times = 1};
    assert_int_equal(rig_produce(RECORDS, RECORDS + 6), DONE);
    rig_idle(200);
    assert_int_equal(cluster.fault.times, 0);
    cluster_move_leader(0, INT64_MAX);
    weir_network_refresh(&rig.network);
    rig_idle(200);
    size_t count = cluster.counts[WEIR_API_PRODUCE];
    assert_int_equal(rig_produce(RECORDS + 6, 2 * RECORDS), DONE);
    rig_idle(200);
    assert_int_equal(cluster.counts[WEIR_API_PRODUCE], count);
    wires_close();
    assert_int_equal(rig_send_offset(2 * RECORDS), DONE);
    assert_int_equal(rig_insist(weir_native_writer_commit), DONE);
    finish(2 * RECORDS);
}

static void a_topic_that_is_named_twice_loses_nothing(void **state) {
    (void)state;
    assert_int_equal(rig_open(true, NULL), WEIR_OK);
    rig.topic.partition_count = 1;
    assert_int_equal(rig_insist(weir_native_writer_start), DONE);
    assert_int_equal(rig_transact(0, 1), DONE);
    rig.topic.partition_count = PARTITIONS;
    rig.topic.index = SIZE_MAX;
    assert_int_equal(rig_transact(1, 3), DONE);
    finish(3);
}

static void it_follows_leaders_and_coordinators(void **state) {
    (void)state;
    start(true, NULL);
    for (int64_t next = 0; next < 4 * RECORDS; next += RECORDS) {
        assert_int_equal(rig_transact(next, next + RECORDS), DONE);
        cluster_move_leader((int32_t)(next / RECORDS % PARTITIONS), INT64_MAX);
        cluster.coordinator = NODES + 1 - cluster.coordinator;
    }
    finish(4 * RECORDS);
}

/* ---- The worker's calls ---- */

static void a_refusal_describes_its_batch(void **state) {
    (void)state;
    start(true, NULL);
    cluster.fault = (fault){WEIR_API_PRODUCE, FAULT_ERROR, CODE(INVALID_TIMESTAMP), .times = 1};
    assert_int_equal(rig_transact(0, RECORDS), REFUSED);
    const weir_refusal *refusal = &rig.writer.sender.failure.refusal;
    assert_int_equal(refusal->cause, WEIR_REFUSED_TIMESTAMP);
    assert_string_equal(refusal->topic, TOPIC);
    assert_int_equal(refusal->count, 2);
    assert_int_equal(refusal->bytes, 2 * (8 + rig.value_bytes));
    assert_int_equal(rig_insist(weir_native_writer_commit), REFUSED);
    assert_int_equal(rig_insist(weir_native_writer_abort), DONE);
    finish(0);
}

static void each_code_for_an_abort_has_its_outcome(void **state) {
    (void)state;
    EACH_CODE(code) {
        start(true, NULL);
        assert_int_equal(rig_insist(weir_native_writer_begin), DONE);
        assert_int_equal(rig_produce(0, RECORDS), DONE);
        assert_int_equal(rig_insist(weir_native_writer_flush), DONE);
        fault struck = cluster.fault =
            (fault){WEIR_API_END_TRANSACTION, FAULT_ERROR, code, .times = 1};
        expect(rig_insist(weir_native_writer_abort), outcome_of(struck.api, code), struck);
        assert_int_equal(rig_insist(weir_native_writer_start), DONE);
        finish(0);
    }
}

static void an_abort_at_any_moment_leaves_nothing(void **state) {
    (void)state;
    for (int64_t count = 0; count < 60; count++) {
        start(true, NULL);
        assert_int_equal(rig_insist(weir_native_writer_begin), DONE);
        assert_int_equal(rig_produce(0, count), DONE);
        assert_int_equal(rig_insist(weir_native_writer_abort), DONE);
        assert_false(cluster.is_open);
        assert_int_equal(rig_transact(0, RECORDS), DONE);
        finish(RECORDS);
    }
}

static void offsets_without_a_generation_are_never_sent(void **state) {
    (void)state;
    start(true, NULL);
    const weir_group_identity outsider = {"group", "worker", "member", -1};
    const weir_partition_offset offset = {"source", 0, 5};
    assert_int_equal(rig_insist(weir_native_writer_begin), DONE);
    assert_int_equal(weir_native_writer_send_offsets(&rig.writer, &outsider, &offset, 1, NULL),
                     ABORT);
    assert_int_equal(cluster.counts[WEIR_API_COMMIT_OFFSETS], 0);
    finish(0);
}

static void it_holds_no_more_than_its_share_of_memory(void **state) {
    (void)state;
    start(true, NULL);
    rig.value_bytes = 100000;
    cluster.fault = (fault){WEIR_API_PRODUCE, FAULT_ERROR, CODE(NOT_ENOUGH_REPLICAS), .times = 20};
    assert_int_equal(rig_insist(weir_native_writer_begin), DONE);
    for (int64_t number = 0; number < 60; number++) {
        assert_int_equal(rig_produce(number, number + 1), DONE);
        assert_true(rig.writer.sender.held_bytes <= rig.writer.sender.most_held_bytes);
    }
    assert_int_equal(rig_send_offset(60), DONE);
    assert_int_equal(rig_insist(weir_native_writer_commit), DONE);
    finish(60);
}

/* ---- All at once ---- */

static void random_faults_leave_each_record_once(void **state) {
    (void)state;
    size_t outcomes[STOP + 1] = {0};
    for (uint64_t seed = 1; seed <= 150; seed++) {
        start(true, "transaction.timeout.ms=2000");
        uint64_t random = cluster.seed = seed;
        cluster.odds = 4 + (unsigned)seed % 30;
        int64_t next = 0;
        for (int round = 0; round < 12; round++) {
            int64_t end = next + (int64_t)(weir_random_next(&random) % 40);
            weir_outcome outcome = rig_insist(weir_native_writer_begin);
            if (outcome == DONE) outcome = rig_produce(next, end);
            if (outcome == DONE) outcome = rig_insist(weir_native_writer_flush);
            if (weir_random_next(&random) % 2) cluster_serve_late_requests();
            if (outcome == DONE) outcome = rig_send_offset(end);
            if (outcome == DONE) outcome = rig_insist(weir_native_writer_commit);
            outcomes[outcome]++;
            next = outcome == DONE ? end : rig_recover(outcome, next);
            assert_int_equal(cluster.committed_offset, next);
        }
        finish(next);
    }
    assert_true(outcomes[DONE] && outcomes[ABORT] && outcomes[FATAL] && !outcomes[STOP]);
}

/* Returns false if memory ran out. */
static bool write_and_read(const char *setting) {
    if (rig_open(true, setting) != WEIR_OK) return false;
    weir_outcome outcome = rig_insist(weir_native_writer_start);
    if (outcome == DONE) outcome = rig_transact(0, RECORDS);
    if (outcome == DONE) outcome = rig_insist(weir_native_writer_begin);
    if (outcome == DONE) outcome = rig_produce(0, RECORDS);
    if (outcome == DONE) outcome = rig_insist(weir_native_writer_flush);
    if (outcome == DONE) outcome = rig_insist(weir_native_writer_abort);
    if (outcome != DONE) assert_int_equal(outcome, STOP);
    if (outcome != DONE) return false;
    reading r = rig_start_reading(0, 0);
    rig_read(&r);
    if (r.status == WEIR_OK) assert_int_equal(r.count, RECORDS / PARTITIONS);
    return r.status == WEIR_OK;
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    static const char *const settings[] = {"compression.type=gzip", "compression.type=snappy",
                                           "compression.type=lz4", "compression.type=zstd"};
    for (size_t i = 0; i < WEIR_COUNT(settings); i++) {
        for (uint64_t fail_at = 1;; fail_at++) {
            int64_t live_blocks = weir_live_blocks;
            weir_malloc_watch = (allocator){.watching = true, .fail_at = fail_at};
            bool has_worked = write_and_read(settings[i]);
            weir_malloc_watch.watching = false;
            if (!has_worked) assert_int_equal(weir_error_status(rig.error), WEIR_NO_MEMORY);
            rig_close();
            assert_int_equal(weir_live_blocks, live_blocks);
            assert_int_equal(has_worked, weir_malloc_watch.count < fail_at);
            if (has_worked) break;
        }
    }
}

int run_writer_cases(void) {
    const struct CMUnitTest writer[] = {
        cmocka_unit_test(each_code_in_a_transaction_has_its_outcome),
        cmocka_unit_test(each_code_at_the_start_has_its_outcome),
        cmocka_unit_test(each_code_for_a_topic_has_its_outcome),
        cmocka_unit_test(a_request_that_is_lost_in_any_way_is_repeated),
        cmocka_unit_test(an_error_after_the_work_was_done_repeats_nothing),
        cmocka_unit_test(a_late_commit_does_not_end_the_next_transaction),
        cmocka_unit_test(a_late_batch_does_not_land_behind_the_abort),
        cmocka_unit_test(a_fenced_producer_does_not_take_its_id_back),
        cmocka_unit_test(the_first_batch_travels_alone),
        cmocka_unit_test(no_more_batches_are_in_flight_than_a_broker_remembers),
        cmocka_unit_test(a_new_leader_gets_nothing_while_the_old_one_has_a_batch),
        cmocka_unit_test(a_topic_that_is_named_twice_loses_nothing),
        cmocka_unit_test(it_follows_leaders_and_coordinators),
        cmocka_unit_test(a_refusal_describes_its_batch),
        cmocka_unit_test(each_code_for_an_abort_has_its_outcome),
        cmocka_unit_test(an_abort_at_any_moment_leaves_nothing),
        cmocka_unit_test(offsets_without_a_generation_are_never_sent),
        cmocka_unit_test(it_holds_no_more_than_its_share_of_memory),
        cmocka_unit_test(random_faults_leave_each_record_once),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(writer, NULL, NULL);
}
