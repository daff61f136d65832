#include "scripted_cluster.h"

#include "base/hash.h"
#include "base/times.h"
#include "kafka/protocol/crc32c.h"
#include "kafka/protocol/wire.h"
#include "kafka/shared.h"

#define CODE(name) RD_KAFKA_RESP_ERR_##name
#define EACH(from) for (uint32_t left_ = weir_wire_count(from); left_; left_--)

/* Places in a batch's header. */
enum { LENGTH = 8, EPOCH = 12, CRC = 17, FLAGS = 22, PRODUCER = 43, SEQUENCE = 53, COUNT = 57 };
enum { TRANSACTIONAL = 16, CONTROL = 32, FIRST_PRODUCER_ID = 7000 };

scripted_cluster cluster;

/* One request, as it is being served. */
typedef struct call {
    int32_t node;
    weir_api api;
    weir_reader *from;
    weir_buf *out;
    int code;  /* to answer with in any case, or 0 */
    bool acts; /* whether to carry the request out */
    bool is_late;
    int64_t room; /* for batches, in a reply to Fetch */
    bool has_batches;
} call;

/* ---- Logs ---- */

static size_t size_of(const uint8_t *batch) {
    return EPOCH + weir_get_u32(batch + LENGTH);
}

static int64_t end_of(const uint8_t *batch) {
    return weir_get_i64(batch) + weir_get_u32(batch + COUNT);
}

/* Where the first batch that ends after `offset` starts. */
static size_t place_of(const partition_log *log, int64_t offset) {
    size_t at = 0;
    while (at < log->batches.size && end_of(log->batches.data + at) <= offset)
        at += size_of(log->batches.data + at);
    return at;
}

static int64_t stable_offset(const partition_log *log) {
    return log->open_from < 0 ? log->end : log->open_from;
}

void cluster_append(int32_t partition, weir_bytes batch) {
    partition_log *log = &cluster.logs[partition];
    weir_buf_add(&log->batches, batch);
    uint8_t *stored = log->batches.own + log->batches.size - batch.size;
    weir_put_i64(stored, log->end);
    weir_put_u32(stored + EPOCH, (uint32_t)log->epoch);
    log->end = end_of(stored);
}

void cluster_move_leader(int32_t partition, int64_t kept_end) {
    partition_log *log = &cluster.logs[partition];
    log->leader = NODES + 1 - log->leader;
    log->epoch++;
    log->last_epoch_end = log->end = weir_min(log->end, kept_end);
    log->batches.size = place_of(log, log->end);
}

static void adopt(partition_log *log, weir_producer_id producer) {
    if (log->producer.id != producer.id || log->producer.epoch != producer.epoch)
        memset(log->latest, 0, sizeof log->latest);
    log->producer = producer;
}

static void append_marker(int32_t partition, bool commits) {
    partition_log *log = &cluster.logs[partition];
    const uint8_t key[] = {0, 0, 0, commits};
    weir_batch_builder marker = {0};
    weir_batch_builder_add(&marker, &(weir_message){.key = {key, sizeof key}}, 0);
    weir_batch_builder_close(&marker, NULL, WEIR_COMPRESSION_NONE, NULL);
    marker.bytes.own[FLAGS] |= CONTROL;
    weir_batch_builder_sign(&marker, cluster.producer, -1, true);
    if (!commits && log->open_from >= 0) {
        weir_buf_add_i64(&log->aborted, cluster.producer.id);
        weir_buf_add_i64(&log->aborted, log->open_from);
        weir_buf_add_i64(&log->aborted, log->end);
    }
    cluster_append(partition, weir_buf_bytes(&marker.bytes));
    weir_buf_release(&marker.bytes);
    adopt(log, cluster.producer);
    log->open_from = -1;
    log->is_enrolled = false;
}

/* ---- Requests about partitions ---- */

typedef void (*partition_fn)(call *c, int32_t partition);

/* The reply lists the topics and partitions of the request. */
static void serve_partitions(call *c, partition_fn serve) {
    uint32_t topic_count = weir_wire_count(c->from);
    weir_wire_add_i32(c->out, (int32_t)topic_count);
    for (unsigned seen = 0; topic_count--;) {
        assert_true(weir_bytes_equal(weir_wire_string(c->from), weir_bytes_text(TOPIC)));
        uint32_t count = weir_wire_count(c->from);
        weir_wire_add_string(c->out, TOPIC);
        weir_wire_add_i32(c->out, (int32_t)count);
        while (count--) {
            int32_t partition = weir_wire_i32(c->from);
            assert_in_range(partition, 0, PARTITIONS - 1);
            assert_false(seen & 1U << partition);
            seen |= 1U << partition;
            serve(c, partition);
        }
    }
}

static int check_leader(const call *c, const partition_log *log, int32_t epoch) {
    if (c->code || log->code) return c->code ? c->code : log->code;
    if (epoch != log->epoch) return CODE(FENCED_LEADER_EPOCH);
    return log->leader == c->node ? 0 : CODE(NOT_LEADER_FOR_PARTITION);
}

/* The newest come first, since the protocol promises no order. */
static void list_aborted(weir_buf *out, const partition_log *log, int64_t offset) {
    enum { ENTRY = 24 };
    size_t count = 0;
    const uint8_t *entries = log->aborted.data;
    while (count * ENTRY < log->aborted.size &&
           weir_get_i64(entries + log->aborted.size - count * ENTRY - 8) >= offset)
        count++;
    weir_wire_add_i32(out, (int32_t)count);
    for (size_t i = 1; i <= count; i++)
        weir_buf_add(out, weir_bytes_of(entries + log->aborted.size - i * ENTRY, 16));
}

/* The limits may cut a batch off, except for the reply's first. */
static weir_bytes batches_from(call *c, const partition_log *log, int64_t offset, int64_t limit) {
    size_t start = place_of(log, offset);
    size_t end = place_of(log, stable_offset(log));
    if (start >= end) return WEIR_EMPTY;
    const uint8_t *first = log->batches.data + start;
    limit = weir_min(limit, c->room);
    if (limit < (int64_t)size_of(first)) limit = c->has_batches ? 0 : (int64_t)size_of(first);
    limit = weir_min(limit, (int64_t)(end - start));
    c->room -= limit;
    c->has_batches |= limit > 0;
    return weir_bytes_of(first, (size_t)limit);
}

static void fetch_partition(call *c, int32_t partition) {
    const partition_log *log = &cluster.logs[partition];
    int code = check_leader(c, log, weir_wire_i32(c->from));
    int64_t offset = weir_read_i64(c->from);
    weir_read_i64(c->from);
    int32_t limit = weir_wire_i32(c->from);
    if (!code && offset > log->end) code = CODE(OFFSET_OUT_OF_RANGE);
    c->acts |= code != 0;
    weir_wire_add_i32(c->out, partition);
    weir_wire_add_i16(c->out, code);
    weir_buf_add_i64(c->out, code ? -1 : log->end);
    weir_buf_add_i64(c->out, code ? -1 : stable_offset(log));
    weir_buf_add_i64(c->out, 0);
    list_aborted(c->out, log, offset);
    weir_wire_add_i32(c->out, -1);
    weir_wire_add_bytes(c->out, code ? WEIR_EMPTY : batches_from(c, log, offset, limit));
}

/* Returns how long the client is willing to wait. */
static int32_t fetch(call *c) {
    assert_int_equal(weir_wire_i32(c->from), -1);
    int32_t wait_ms = weir_wire_i32(c->from);
    weir_wire_i32(c->from);
    c->room = weir_wire_i32(c->from);
    assert_int_equal(weir_read_u8(c->from), 1);           /* committed records only */
    assert_int_equal(weir_read_i64(c->from), UINT32_MAX); /* no session */
    weir_wire_add_i32(c->out, cluster.throttle_ms);
    weir_wire_add_i16(c->out, 0);
    weir_wire_add_i32(c->out, 0);
    size_t topics_at = c->out->size;
    serve_partitions(c, fetch_partition);
    weir_read_bytes(c->from, 6);
    if (cluster.throttle_ms) {
        c->out->size = topics_at;
        weir_wire_add_i32(c->out, 0);
    }
    return wait_ms;
}

static void tell_epoch_end(call *c, int32_t partition) {
    const partition_log *log = &cluster.logs[partition];
    weir_wire_add_i16(c->out, check_leader(c, log, weir_wire_i32(c->from)));
    int32_t epoch = weir_wire_i32(c->from);
    weir_wire_add_i32(c->out, partition);
    weir_wire_add_i32(c->out, epoch > log->epoch ? -1 : epoch);
    weir_buf_add_i64(c->out, epoch > log->epoch ? -1 : log->last_epoch_end);
}

static weir_producer_id read_producer(weir_reader *from) {
    int64_t id = weir_read_i64(from);
    return (weir_producer_id){id, weir_wire_i16(from)};
}

/* A sequence number that is sent again must come with the same bytes. */
static void note_attempt(partition_log *log, weir_bytes batch) {
    assert_int_equal(size_of(batch.data), batch.size);
    assert_int_equal(weir_get_u32(batch.data + CRC),
                     weir_crc32c_portable(weir_bytes_after(batch, CRC + 4)));
    for (size_t at = 0; at < log->attempts.size; at += WEIR_BATCH_HEADER_SIZE)
        if (memcmp(log->attempts.data + at + PRODUCER, batch.data + PRODUCER, COUNT - PRODUCER) ==
            0)
            assert_memory_equal(log->attempts.data + at, batch.data, WEIR_BATCH_HEADER_SIZE);
    weir_buf_add(&log->attempts, weir_bytes_of(batch.data, WEIR_BATCH_HEADER_SIZE));
}

static int append(const call *c, int32_t partition, weir_bytes batch, int64_t *offset) {
    partition_log *log = &cluster.logs[partition];
    weir_reader header = weir_reader_of(weir_bytes_after(batch, PRODUCER));
    weir_producer_id producer = read_producer(&header);
    appended_batch added = {.sequence = weir_wire_i32(&header), .offset = log->end};
    added.count = weir_wire_i32(&header);
    if (log->leader != c->node) return CODE(NOT_LEADER_FOR_PARTITION);
    if (producer.id == log->producer.id) {
        if (producer.epoch < log->producer.epoch) return CODE(INVALID_PRODUCER_EPOCH);
        bool is_same = producer.epoch == log->producer.epoch;
        for (size_t i = 0; is_same && i < REMEMBERED_BATCHES; i++) {
            *offset = log->latest[i].offset;
            if (log->latest[i].sequence == added.sequence && log->latest[i].count == added.count)
                return 0;
        }
        if (added.sequence != (is_same ? log->latest->sequence + log->latest->count : 0))
            return CODE(OUT_OF_ORDER_SEQUENCE_NUMBER);
    }
    if (batch.data[FLAGS] & TRANSACTIONAL) {
        assert_true(log->is_enrolled); /* or else its transaction would never end */
        if (log->open_from < 0) log->open_from = log->end;
    }
    adopt(log, producer);
    memmove(log->latest + 1, log->latest, sizeof log->latest - sizeof added);
    log->latest[0] = added;
    *offset = added.offset;
    cluster_append(partition, batch);
    return 0;
}

static void produce_partition(call *c, int32_t partition) {
    weir_bytes batch = weir_wire_array(c->from, 1);
    note_attempt(&cluster.logs[partition], batch);
    int64_t offset = -1;
    int code = c->acts ? append(c, partition, batch, &offset) : 0;
    if (c->code) code = c->code;
    weir_wire_add_i32(c->out, partition);
    weir_wire_add_i16(c->out, code);
    for (int i = 0; i < 3; i++) weir_buf_add_i64(c->out, code || i ? -1 : offset);
    weir_wire_add_i32(c->out, code != 0);
    if (code) {
        weir_wire_add_i32(c->out, 0);
        weir_wire_add_string(c->out, "this record");
    }
    weir_wire_add_string(c->out, NULL);
}

static void produce(call *c) {
    weir_wire_string(c->from);
    assert_int_equal(weir_wire_i16(c->from), -1); /* it waits for all replicas */
    weir_wire_i32(c->from);
    serve_partitions(c, produce_partition);
    weir_wire_add_i32(c->out, 0);
}

/* ---- Transactions ---- */

static void end_transaction(bool commits) {
    for (int32_t i = 0; i < PARTITIONS; i++)
        if (cluster.logs[i].is_enrolled) append_marker(i, commits);
    if (cluster.has_group && commits && cluster.pending_offset >= 0)
        cluster.committed_offset = cluster.pending_offset;
    if (cluster.has_group) cluster.pending_offset = -1;
    cluster.is_open = cluster.has_group = false;
    cluster.has_committed = commits;
}

void cluster_fence(void) {
    cluster.producer.epoch++;
    cluster.replaced_epoch = -1;
    if (cluster.is_open) end_transaction(false);
}

static void refuse(call *c, int code) {
    if (!c->code) c->code = code;
    c->acts = false;
}

static void check_producer(call *c, int32_t coordinator) {
    weir_producer_id producer = read_producer(c->from);
    assert_int_equal(producer.id, cluster.producer.id);
    if (c->node != coordinator) refuse(c, CODE(NOT_COORDINATOR));
    if (producer.epoch != cluster.producer.epoch) refuse(c, CODE(INVALID_PRODUCER_EPOCH));
}

static void raise_epoch(call *c, weir_producer_id named) {
    bool is_repeat = named.id >= 0 && named.epoch == cluster.replaced_epoch;
    if (cluster.is_open) {
        cluster_fence();
        refuse(c, CODE(CONCURRENT_TRANSACTIONS));
    } else if (named.id < 0 || named.epoch == cluster.producer.epoch) {
        cluster.producer.epoch++;
        cluster.replaced_epoch = named.epoch;
    } else if (!is_repeat) {
        refuse(c, CODE(INVALID_PRODUCER_EPOCH));
    }
}

static void init_producer(call *c) {
    bool is_transactional = weir_read_sized(c->from).data != NULL;
    weir_wire_i32(c->from);
    weir_producer_id named = read_producer(c->from);
    weir_wire_skip_tags(c->from);
    if (is_transactional && c->node != cluster.coordinator) refuse(c, CODE(NOT_COORDINATOR));
    if (c->acts && is_transactional) raise_epoch(c, named);
    if (c->acts && !is_transactional)
        cluster.producer = (weir_producer_id){cluster.producer.id + 1, 0};
    weir_wire_add_i16(c->out, c->code);
    weir_buf_add_i64(c->out, c->code ? -1 : cluster.producer.id);
    weir_wire_add_i16(c->out, c->code ? -1 : cluster.producer.epoch);
    weir_buf_add_u8(c->out, 0);
}

/* Only the last partition is at fault, and the others are then not attempted. */
static void enrol(call *c, int32_t partition) {
    cluster.is_open |= c->acts;
    cluster.logs[partition].is_enrolled |= c->acts;
    weir_wire_add_i32(c->out, partition);
    weir_wire_add_i16(c->out, c->code && c->from->left ? CODE(OPERATION_NOT_ATTEMPTED) : c->code);
}

static void commit_offsets(call *c) {
    weir_read_sized(c->from);
    weir_read_sized(c->from);
    check_producer(c, NODES + 1 - cluster.coordinator);
    assert_int_equal(weir_wire_i32(c->from), GENERATION);
    assert_true(weir_bytes_equal(weir_read_sized(c->from), weir_bytes_text("member")));
    assert_true(weir_bytes_equal(weir_read_sized(c->from), weir_bytes_text("worker")));
    assert_int_equal(weir_wire_compact_count(c->from), 1);
    weir_bytes topic = weir_read_sized(c->from);
    assert_int_equal(weir_wire_compact_count(c->from), 1);
    int32_t partition = weir_wire_i32(c->from);
    int64_t offset = weir_read_i64(c->from);
    weir_wire_i32(c->from);
    weir_read_sized(c->from);
    weir_read_bytes(c->from, 3);
    assert_true(!c->acts || c->is_late || cluster.has_group);
    if (c->acts) cluster.pending_offset = offset;
    weir_buf_add_u8(c->out, 2);
    weir_buf_add_sized(c->out, topic);
    weir_buf_add_u8(c->out, 2);
    weir_wire_add_i32(c->out, partition);
    weir_wire_add_i16(c->out, c->code);
    for (int i = 0; i < 3; i++) weir_buf_add_u8(c->out, 0);
}

static void coordinate(call *c) {
    weir_wire_string(c->from);
    check_producer(c, cluster.coordinator);
    if (c->api == WEIR_API_ADD_PARTITIONS) {
        serve_partitions(c, enrol);
        return;
    }
    if (c->api == WEIR_API_ADD_OFFSETS) {
        weir_wire_string(c->from);
        if (c->acts) cluster.is_open = cluster.has_group = true;
    } else {
        bool commits = weir_read_u8(c->from);
        if (!cluster.is_open && commits != cluster.has_committed)
            refuse(c, CODE(INVALID_TXN_STATE));
        if (c->acts) end_transaction(commits);
    }
    weir_wire_add_i16(c->out, c->code);
}

/* ---- Requests about the cluster ---- */

static void add_node(weir_buf *out, int32_t node) {
    weir_wire_add_i32(out, node);
    weir_wire_add_string(out, "127.0.0.1");
    weir_wire_add_i32(out, node);
}

static void find_coordinator(call *c) {
    weir_wire_string(c->from);
    bool is_group = weir_read_u8(c->from) == 0;
    weir_wire_add_i16(c->out, c->code);
    weir_wire_add_string(c->out, NULL);
    add_node(c->out, c->code    ? -1
                     : is_group ? NODES + 1 - cluster.coordinator
                                : cluster.coordinator);
}

static void describe(call *c) {
    EACH(c->from) weir_wire_string(c->from);
    assert_false(weir_read_u8(c->from)); /* it creates no topics */
    weir_wire_add_i32(c->out, NODES);
    for (int32_t node = 1; node <= NODES; node++) {
        add_node(c->out, node);
        weir_wire_add_string(c->out, NULL);
    }
    weir_wire_add_string(c->out, "cluster");
    weir_wire_add_i32(c->out, 1);
    weir_wire_add_i32(c->out, 1);
    weir_wire_add_i16(c->out, c->code);
    weir_wire_add_string(c->out, TOPIC);
    weir_buf_add_u8(c->out, false);
    weir_wire_add_i32(c->out, c->code ? 0 : PARTITIONS);
    for (int32_t i = 0; i < PARTITIONS && !c->code; i++) {
        const int32_t leader = cluster.logs[i].leader;
        const int32_t fields[] = {i, leader, cluster.logs[i].epoch, 1, leader, 1, leader, 0};
        weir_wire_add_i16(c->out, 0);
        for (size_t f = 0; f < WEIR_COUNT(fields); f++) weir_wire_add_i32(c->out, fields[f]);
    }
}

static void greet(call *c) {
    weir_wire_add_i16(c->out, c->code);
    if (c->api == WEIR_API_SASL_HANDSHAKE) {
        assert_true(weir_bytes_equal(weir_wire_string(c->from), weir_bytes_text("PLAIN")));
        weir_wire_add_i32(c->out, 0);
    } else if (c->api == WEIR_API_SASL_AUTHENTICATE) {
        assert_true(weir_bytes_equal(weir_wire_array(c->from, 1), weir_bytes_of("\0ann\0key", 8)));
        weir_wire_add_string(c->out, NULL);
        weir_wire_add_i32(c->out, 0);
        weir_buf_add_i64(c->out, SESSION_MS);
    } else {
        weir_read_bytes(c->from, c->from->left);
        weir_buf_add_u8(c->out, WEIR_API_COUNT + 1);
        for (const weir_api_form *form = weir_api_forms; form < weir_api_forms + WEIR_API_COUNT;
             form++) {
            weir_wire_add_i16(c->out, form->key);
            weir_wire_add_i32(c->out, form->version);
            weir_buf_add_u8(c->out, 0);
        }
    }
}

/* ---- Serving ---- */

static call open_call(int32_t node, weir_reader *from, weir_buf *out) {
    call c = {.node = node, .from = from, .out = out};
    int16_t key = weir_wire_i16(from);
    while (weir_api_forms[c.api].key != key) assert_true(++c.api < WEIR_API_COUNT);
    assert_int_equal(weir_wire_i16(from), weir_api_forms[c.api].version);
    weir_wire_add_i32(out, weir_wire_i32(from));
    weir_wire_string(from);
    if (weir_api_forms[c.api].is_compact) weir_wire_skip_tags(from);
    return c;
}

static void answer(call *c) {
    bool is_greeting = c->api <= WEIR_API_SASL_AUTHENTICATE;
    if (weir_api_forms[c->api].is_compact && !is_greeting) weir_buf_add_u8(c->out, 0);
    if (!is_greeting && c->api != WEIR_API_PRODUCE && c->api != WEIR_API_FETCH)
        weir_wire_add_i32(c->out, 0);
    switch (c->api) {
    case WEIR_API_METADATA: describe(c); break;
    case WEIR_API_FETCH:
        fetch(c);
        cluster.throttle_ms = 0;
        break;
    case WEIR_API_EPOCH_END:
        weir_wire_i32(c->from);
        serve_partitions(c, tell_epoch_end);
        break;
    case WEIR_API_PRODUCE: produce(c); break;
    case WEIR_API_FIND_COORDINATOR: find_coordinator(c); break;
    case WEIR_API_INIT_PRODUCER: init_producer(c); break;
    case WEIR_API_COMMIT_OFFSETS: commit_offsets(c); break;
    default: (is_greeting ? greet : coordinate)(c);
    }
    assert_true(!c->from->bad && c->from->left == 0);
}

static fault random_fault(weir_api api) {
    static const int unclear[] = {CODE(REQUEST_TIMED_OUT), CODE(NETWORK_EXCEPTION), CODE(UNKNOWN)};
    static const int clear[] = {CODE(NOT_ENOUGH_REPLICAS), CODE(CONCURRENT_TRANSACTIONS),
                                CODE(UNKNOWN_PRODUCER_ID)};
    if (!cluster.seed || weir_random_next(&cluster.seed) % cluster.odds) return (fault){0};
    uint64_t bits = weir_random_next(&cluster.seed);
    fault chosen = {.kind = (fault_kind)(bits % FAULT_KIND_COUNT)};
    chosen.code = (chosen.kind == FAULT_ERROR ? clear : unclear)[(bits >> 8) % 3];
    if (chosen.kind == FAULT_NONE && bits >> 16 & 1)
        cluster.coordinator = NODES + 1 - cluster.coordinator;
    if (chosen.kind == FAULT_NONE) cluster_move_leader((int32_t)(bits >> 17 & 1), INT64_MAX);
    return api <= WEIR_API_SASL_AUTHENTICATE && chosen.kind <= FAULT_ERROR_AFTER ? (fault){0}
                                                                                 : chosen;
}

static fault next_fault(weir_api api) {
    fault *planned = &cluster.fault;
    if (planned->api != api || planned->times == 0 || planned->skipped-- > 0)
        return random_fault(api);
    planned->times--;
    return *planned;
}

bool cluster_holds(int32_t node, weir_bytes request, int64_t held_ms) {
    weir_reader from = weir_reader_of(request);
    weir_buf unsent = {0};
    call c = open_call(node, &from, &unsent);
    bool holds = c.api == WEIR_API_FETCH && held_ms < fetch(&c) && !c.has_batches && !c.acts &&
                 !cluster.throttle_ms;
    weir_buf_release(&unsent);
    return holds;
}

fault_kind cluster_serve(int32_t node, weir_bytes request, weir_buf *reply) {
    weir_reader from = weir_reader_of(request);
    call c = open_call(node, &from, reply);
    cluster.counts[c.api]++;
    fault struck = next_fault(c.api);
    if (struck.kind == FAULT_LATE_REQUEST && cluster.late_count < MOST_LATE_REQUESTS) {
        weir_buf *kept = &cluster.late[cluster.late_count++];
        weir_wire_add_i32(kept, node);
        weir_buf_add(kept, request);
    }
    c.acts = struck.kind != FAULT_ERROR && struck.kind != FAULT_LOST_REQUEST &&
             struck.kind != FAULT_LATE_REQUEST;
    if (struck.kind == FAULT_ERROR || struck.kind == FAULT_ERROR_AFTER) c.code = struck.code;
    answer(&c);
    return struck.kind;
}

void cluster_serve_late_requests(void) {
    while (cluster.late_count) {
        weir_buf *kept = &cluster.late[--cluster.late_count];
        weir_reader from = weir_reader_of(weir_buf_bytes(kept));
        weir_buf unsent = {0};
        call c = open_call(weir_wire_i32(&from), &from, &unsent);
        c.acts = c.is_late = true;
        answer(&c);
        weir_buf_release(&unsent);
        weir_buf_release(kept);
    }
}

void cluster_start(void) {
    cluster = (scripted_cluster){.coordinator = 2,
                                 .producer = {FIRST_PRODUCER_ID, -1},
                                 .replaced_epoch = -1,
                                 .pending_offset = -1};
    for (int32_t i = 0; i < PARTITIONS; i++)
        cluster.logs[i] =
            (partition_log){.leader = 1, .open_from = -1, .producer = WEIR_NO_PRODUCER_ID};
}

void cluster_stop(void) {
    wires_close();
    for (partition_log *log = cluster.logs; log < cluster.logs + PARTITIONS; log++) {
        weir_buf_release(&log->batches);
        weir_buf_release(&log->aborted);
        weir_buf_release(&log->attempts);
    }
    while (cluster.late_count) weir_buf_release(&cluster.late[--cluster.late_count]);
}
