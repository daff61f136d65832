#include "kafka/protocol/requests.h"

#include "kafka/protocol/wire.h"

enum { CONSUMER_REPLICA = -1, READ_COMMITTED = 1, NO_SESSION = -1, NO_TAGS = 0, UNKNOWN = -1 };

const weir_api_form weir_api_forms[WEIR_API_COUNT] = {
    [WEIR_API_VERSIONS] = {"ApiVersions", 18, 3, true},
    [WEIR_API_SASL_HANDSHAKE] = {"SaslHandshake", 17, 1, false},
    [WEIR_API_SASL_AUTHENTICATE] = {"SaslAuthenticate", 36, 1, false},
    [WEIR_API_METADATA] = {"Metadata", 3, 7, false},
    [WEIR_API_FETCH] = {"Fetch", 1, 11, false},
    [WEIR_API_EPOCH_END] = {"OffsetForLeaderEpoch", 23, 3, false},
    [WEIR_API_PRODUCE] = {"Produce", 0, 8, false},
    [WEIR_API_FIND_COORDINATOR] = {"FindCoordinator", 10, 2, false},
    [WEIR_API_INIT_PRODUCER] = {"InitProducerId", 22, 3, true},
    [WEIR_API_ADD_PARTITIONS] = {"AddPartitionsToTxn", 24, 1, false},
    [WEIR_API_ADD_OFFSETS] = {"AddOffsetsToTxn", 25, 1, false},
    [WEIR_API_COMMIT_OFFSETS] = {"TxnOffsetCommit", 28, 3, true},
    [WEIR_API_END_TRANSACTION] = {"EndTxn", 26, 1, false}};

size_t weir_request_begin(weir_buf *out, weir_api api, int32_t correlation, const char *client_id) {
    size_t start = out->size;
    weir_wire_add_i32(out, 0);
    weir_wire_add_i16(out, weir_api_forms[api].key);
    weir_wire_add_i16(out, weir_api_forms[api].version);
    weir_wire_add_i32(out, correlation);
    weir_wire_add_string(out, client_id);
    if (weir_api_forms[api].is_compact) weir_buf_add_u8(out, NO_TAGS);
    return start;
}

void weir_request_end(weir_buf *out, size_t start) {
    if (out->status == WEIR_OK) weir_put_u32(out->own + start, (uint32_t)(out->size - start - 4));
}

/* ---- Lists of partitions ---- */

static weir_request_list begin_list(weir_buf *out) {
    weir_request_list list = {.out = out, .topic_count_at = out->size};
    weir_wire_add_i32(out, 0);
    return list;
}

static void count_one_more(weir_buf *out, size_t at) {
    if (out->status == WEIR_OK) weir_put_u32(out->own + at, weir_get_u32(out->own + at) + 1);
}

void weir_request_add_partition(weir_request_list *list, const char *topic, int32_t partition) {
    if (!list->topic || strcmp(list->topic, topic) != 0) {
        list->topic = topic;
        count_one_more(list->out, list->topic_count_at);
        weir_wire_add_string(list->out, topic);
        list->partition_count_at = list->out->size;
        weir_wire_add_i32(list->out, 0);
    }
    count_one_more(list->out, list->partition_count_at);
    weir_wire_add_i32(list->out, partition);
}

/* ---- Connecting ---- */

#define TEXT_OF(number) #number
#define TEXT(number) TEXT_OF(number)

void weir_request_versions(weir_buf *out) {
    weir_wire_add_compact_string(out, "weir");
    weir_wire_add_compact_string(out, TEXT(WEIR_VERSION_MAJOR) "." TEXT(WEIR_VERSION_MINOR));
    weir_buf_add_u8(out, NO_TAGS);
}

void weir_request_sasl_handshake(weir_buf *out, const char *mechanism) {
    weir_wire_add_string(out, mechanism);
}

void weir_request_sasl_authenticate(weir_buf *out, weir_bytes message) {
    weir_wire_add_bytes(out, message);
}

void weir_request_metadata(weir_buf *out, size_t count) {
    weir_wire_add_i32(out, (int32_t)count);
}

void weir_request_metadata_topic(weir_buf *out, const char *topic) {
    weir_wire_add_string(out, topic);
}

void weir_request_metadata_end(weir_buf *out) {
    weir_buf_add_u8(out, false); /* whether to create topics that are missing */
}

/* ---- Reading and writing ---- */

weir_request_list weir_request_fetch(weir_buf *out, int32_t wait_ms, int32_t most_bytes) {
    weir_wire_add_i32(out, CONSUMER_REPLICA);
    weir_wire_add_i32(out, wait_ms);
    weir_wire_add_i32(out, 1); /* the bytes to wait for */
    weir_wire_add_i32(out, most_bytes);
    weir_buf_add_u8(out, READ_COMMITTED);
    weir_wire_add_i32(out, 0); /* the session's id, and then its epoch */
    weir_wire_add_i32(out, NO_SESSION);
    return begin_list(out);
}

void weir_request_fetch_partition(weir_request_list *list, const weir_partition_offset *from,
                                  int32_t leader_epoch, int32_t most_bytes) {
    weir_request_add_partition(list, from->topic, from->partition);
    weir_wire_add_i32(list->out, leader_epoch);
    weir_buf_add_i64(list->out, from->offset);
    weir_buf_add_i64(list->out, UNKNOWN); /* where a follower's log starts */
    weir_wire_add_i32(list->out, most_bytes);
}

void weir_request_fetch_end(weir_request_list *list) {
    weir_wire_add_i32(list->out, 0);     /* topics for the session to forget */
    weir_wire_add_string(list->out, ""); /* the client's rack */
}

void weir_request_epoch_end(weir_buf *out, const char *topic, int32_t partition,
                            int32_t leader_epoch, int32_t past_epoch) {
    weir_wire_add_i32(out, CONSUMER_REPLICA);
    weir_request_list list = begin_list(out);
    weir_request_add_partition(&list, topic, partition);
    weir_wire_add_i32(out, leader_epoch);
    weir_wire_add_i32(out, past_epoch);
}

weir_request_list weir_request_produce(weir_buf *out, const char *transactional_id,
                                       bool awaits_replicas, int32_t timeout_ms) {
    weir_wire_add_string(out, transactional_id);
    weir_wire_add_i16(out, awaits_replicas ? -1 : 1);
    weir_wire_add_i32(out, timeout_ms);
    return begin_list(out);
}

void weir_request_produce_batch(weir_request_list *list, const char *topic, int32_t partition,
                                weir_bytes batch) {
    weir_request_add_partition(list, topic, partition);
    weir_wire_add_bytes(list->out, batch);
}

/* ---- Transactions ---- */

static void add_producer(weir_buf *out, weir_producer_id producer) {
    weir_buf_add_i64(out, producer.id);
    weir_wire_add_i16(out, producer.epoch);
}

void weir_request_find_coordinator(weir_buf *out, const char *name, bool is_group) {
    weir_wire_add_string(out, name);
    weir_buf_add_u8(out, !is_group);
}

void weir_request_init_producer(weir_buf *out, const weir_transactional_id *id,
                                int32_t timeout_ms) {
    weir_wire_add_compact_string(out, id->name);
    weir_wire_add_i32(out, timeout_ms);
    add_producer(out, id->producer);
    weir_buf_add_u8(out, NO_TAGS);
}

weir_request_list weir_request_add_partitions(weir_buf *out, const weir_transactional_id *id) {
    weir_wire_add_string(out, id->name);
    add_producer(out, id->producer);
    return begin_list(out);
}

void weir_request_add_offsets(weir_buf *out, const weir_transactional_id *id, const char *group) {
    weir_wire_add_string(out, id->name);
    add_producer(out, id->producer);
    weir_wire_add_string(out, group);
}

static bool have_same_topic(const weir_partition_offset *a, const weir_partition_offset *b) {
    return a->topic == b->topic || strcmp(a->topic, b->topic) == 0;
}

static bool opens_topic(const weir_partition_offset *offsets, size_t at) {
    for (size_t i = 0; i < at; i++)
        if (have_same_topic(&offsets[i], &offsets[at])) return false;
    return true;
}

/* Whether `offsets[at]` is of the topic of `offsets[0]`, and the first for its partition. */
static bool is_listed(const weir_partition_offset *offsets, size_t at) {
    if (!have_same_topic(offsets, &offsets[at])) return false;
    for (size_t i = 0; i < at; i++)
        if (offsets[i].partition == offsets[at].partition && have_same_topic(offsets, &offsets[i]))
            return false;
    return true;
}

static size_t add_offsets_of_topic(weir_buf *out, const weir_partition_offset *offsets,
                                   size_t count) {
    size_t listed_count = 0;
    for (size_t i = 0; i < count; i++) listed_count += is_listed(offsets, i);
    weir_wire_add_compact_string(out, offsets->topic);
    weir_wire_add_varint(out, listed_count + 1);
    for (size_t i = 0; i < count; i++) {
        if (!is_listed(offsets, i)) continue;
        weir_wire_add_i32(out, offsets[i].partition);
        weir_buf_add_i64(out, offsets[i].offset);
        weir_wire_add_i32(out, UNKNOWN);       /* the leader's epoch */
        weir_wire_add_compact_string(out, ""); /* the offset's metadata */
        weir_buf_add_u8(out, NO_TAGS);
    }
    weir_buf_add_u8(out, NO_TAGS);
    return listed_count;
}

size_t weir_request_commit_offsets(weir_buf *out, const weir_transactional_id *id,
                                   const weir_group_identity *member,
                                   const weir_partition_offset *offsets, size_t count) {
    weir_wire_add_compact_string(out, id->name);
    weir_wire_add_compact_string(out, member->group);
    add_producer(out, id->producer);
    weir_wire_add_i32(out, member->generation);
    weir_wire_add_compact_string(out, member->member_id);
    weir_wire_add_compact_string(out, member->instance_id);
    size_t topic_count = 0;
    size_t partition_count = 0;
    for (size_t i = 0; i < count; i++) topic_count += opens_topic(offsets, i);
    weir_wire_add_varint(out, topic_count + 1);
    for (size_t i = 0; i < count; i++)
        if (opens_topic(offsets, i))
            partition_count += add_offsets_of_topic(out, offsets + i, count - i);
    weir_buf_add_u8(out, NO_TAGS);
    return partition_count;
}

void weir_request_end_transaction(weir_buf *out, const weir_transactional_id *id, bool commits) {
    weir_wire_add_string(out, id->name);
    add_producer(out, id->producer);
    weir_buf_add_u8(out, commits);
}
