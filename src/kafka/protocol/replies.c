#include "kafka/protocol/replies.h"

#include "kafka/protocol/wire.h"

/* ---- Lists ---- */

static weir_broker_address read_address(weir_reader *from) {
    weir_broker_address address = {.id = weir_wire_i32(from)};
    address.host = weir_wire_string(from);
    address.port = weir_wire_i32(from);
    return address;
}

static weir_broker_address read_broker(weir_reader *from) {
    weir_broker_address address = read_address(from);
    weir_wire_string(from); /* its rack */
    return address;
}

bool weir_reply_next_broker(weir_reply *reply, weir_broker_address *broker) {
    if (reply->brokers.left == 0) return false;
    *broker = read_broker(&reply->brokers);
    return true;
}

static void read_leader(weir_reader *from, weir_partition_reply *out) {
    out->leader = weir_wire_i32(from);
    out->leader_epoch = weir_wire_i32(from);
    for (int i = 0; i < 3; i++) weir_wire_array(from, 4); /* replicas: all, in sync, offline */
}

static void read_fetched(weir_reader *from, weir_partition_reply *out) {
    out->high_watermark = weir_read_i64(from);
    out->stable_offset = weir_read_i64(from);
    weir_read_i64(from); /* where the log starts */
    out->aborted = weir_wire_array(from, 16);
    weir_wire_i32(from); /* a replica in the client's rack */
    out->batches = weir_wire_array(from, 1);
}

static void read_produced(weir_reader *from, weir_partition_reply *out) {
    out->offset = weir_read_i64(from);
    weir_read_bytes(from, 16); /* the time of appending, and where the log starts */
    for (uint32_t left = weir_wire_count(from); left && !from->bad; left--) {
        weir_wire_i32(from); /* a record at fault, and why */
        weir_wire_string(from);
    }
    weir_wire_string(from);
}

static void read_partition(weir_api api, weir_reader *from, weir_partition_reply *out) {
    bool starts_with_code = api == WEIR_API_METADATA || api == WEIR_API_EPOCH_END;
    if (starts_with_code) out->code = weir_wire_i16(from);
    out->partition = weir_wire_i32(from);
    if (!starts_with_code) out->code = weir_wire_i16(from);
    switch (api) {
    case WEIR_API_METADATA: read_leader(from, out); break;
    case WEIR_API_FETCH: read_fetched(from, out); break;
    case WEIR_API_PRODUCE: read_produced(from, out); break;
    case WEIR_API_COMMIT_OFFSETS: weir_wire_skip_tags(from); break;
    case WEIR_API_EPOCH_END:
        weir_wire_i32(from);
        out->offset = weir_read_i64(from);
        break;
    default: break;
    }
}

/* Returns the topic's own error, which only Metadata has. */
static int16_t enter_topic(weir_reply *reply) {
    weir_reader *from = &reply->from;
    int16_t code = 0;
    reply->topics_left--;
    if (weir_api_forms[reply->api].is_compact) {
        reply->topic = weir_read_sized(from);
        reply->partitions_left = weir_wire_compact_count(from);
        if (reply->partitions_left == 0) weir_wire_skip_tags(from);
        return code;
    }
    if (reply->api == WEIR_API_METADATA) code = weir_wire_i16(from);
    reply->topic = weir_wire_string(from);
    if (reply->api == WEIR_API_METADATA) weir_read_u8(from); /* whether it is internal */
    reply->partitions_left = weir_wire_count(from);
    return code;
}

bool weir_reply_next_partition(weir_reply *reply, weir_partition_reply *partition) {
    weir_reader *from = &reply->from;
    while (reply->partitions_left == 0) {
        if (reply->topics_left == 0 || from->bad) return false;
        int16_t code = enter_topic(reply);
        *partition = (weir_partition_reply){.topic = reply->topic, .partition = -1, .code = code};
        if (code) return !from->bad;
    }
    *partition = (weir_partition_reply){.topic = reply->topic};
    read_partition(reply->api, from, partition);
    if (--reply->partitions_left == 0 && weir_api_forms[reply->api].is_compact)
        weir_wire_skip_tags(from);
    return !from->bad;
}

/* ---- Single fields ---- */

/* A broker that is too old for this request answers in another form, but the code is in its place.
 */
static void read_versions(weir_reply *reply) {
    weir_reader *from = &reply->from;
    reply->code = weir_wire_i16(from);
    if (reply->code) return;
    for (uint64_t left = weir_wire_compact_count(from); left && !from->bad; left--) {
        int16_t key = weir_wire_i16(from);
        int16_t oldest = weir_wire_i16(from);
        int16_t newest = weir_wire_i16(from);
        weir_wire_skip_tags(from);
        for (unsigned api = 0; api < WEIR_API_COUNT; api++) {
            const weir_api_form *form = &weir_api_forms[api];
            if (form->key == key && oldest <= form->version && form->version <= newest)
                reply->offered |= 1U << api;
        }
    }
}

static void read_cluster(weir_reply *reply) {
    weir_reader *from = &reply->from;
    uint32_t left = weir_wire_count(from);
    reply->brokers = *from;
    for (; left && !from->bad; left--) read_broker(from);
    reply->brokers.left -= from->left;
    weir_wire_string(from); /* the cluster's id, and then its controller */
    weir_wire_i32(from);
}

/* Reads what follows the time of throttling, up to the list of topics. */
static void read_head(weir_reply *reply) {
    weir_reader *from = &reply->from;
    switch (reply->api) {
    case WEIR_API_METADATA: read_cluster(reply); break;
    case WEIR_API_FETCH:
        reply->code = weir_wire_i16(from);
        weir_wire_i32(from); /* the session */
        break;
    case WEIR_API_COMMIT_OFFSETS: reply->topics_left = weir_wire_compact_count(from); return;
    case WEIR_API_PRODUCE:
    case WEIR_API_EPOCH_END:
    case WEIR_API_ADD_PARTITIONS: break;
    case WEIR_API_SASL_AUTHENTICATE:
        reply->code = weir_wire_i16(from);
        reply->text = weir_wire_string(from);
        reply->challenge = weir_wire_array(from, 1);
        reply->session_ms = weir_read_i64(from);
        return;
    case WEIR_API_FIND_COORDINATOR:
        reply->code = weir_wire_i16(from);
        reply->text = weir_wire_string(from);
        reply->coordinator = read_address(from);
        return;
    case WEIR_API_INIT_PRODUCER:
        reply->code = weir_wire_i16(from);
        reply->producer.id = weir_read_i64(from);
        reply->producer.epoch = weir_wire_i16(from);
        return;
    case WEIR_API_VERSIONS: read_versions(reply); return;
    default: reply->code = weir_wire_i16(from); return;
    }
    reply->topics_left = weir_wire_count(from);
}

bool weir_reply_open(weir_reply *reply, weir_api api, weir_bytes bytes) {
    *reply = (weir_reply){.api = api, .from = weir_reader_of(bytes)};
    bool is_greeting = api <= WEIR_API_SASL_AUTHENTICATE;
    if (weir_api_forms[api].is_compact && !is_greeting) weir_wire_skip_tags(&reply->from);
    if (!is_greeting && api != WEIR_API_PRODUCE) reply->throttle_ms = weir_wire_i32(&reply->from);
    read_head(reply);
    weir_reply rest = *reply;
    for (weir_partition_reply skipped; weir_reply_next_partition(&rest, &skipped);) continue;
    if (api == WEIR_API_PRODUCE) reply->throttle_ms = weir_wire_i32(&rest.from);
    return !rest.from.bad;
}
