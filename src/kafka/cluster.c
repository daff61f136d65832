/* Questions to the cluster: metadata, offsets and records. */
#include "kafka/cluster.h"

#include "base/error.h"
#include "base/times.h"
#include "kafka/link.h"
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    WAIT_MS = 2000,
    FIRST_WAIT_MS = 500,   /* short, so that a refused login is noticed soon */
    OFFSETS_WAIT_MS = 250, /* short, since others queue behind a wait for a dead peer */
    APPEND_WAIT_MS = 10000,
    REFUSED_MS = 3000, /* how long to keep trying a cluster that has never answered */
    UNANSWERED_MS = 10000,
    SILENT_MS = 20000,
    READ_POLL_US = 500,
    READ_AHEAD_BYTES = 1 << 20
};

/* ---- Around every call ---- */

weir_status weir_kafka_later(weir_kafka *kafka, const char *what, rd_kafka_resp_err_t code) {
    (void)snprintf(kafka->trouble, sizeof kafka->trouble, "asked for %.300s, it gave '%s'", what,
                   rd_kafka_err2str(code));
    return WEIR_UNAVAILABLE;
}

weir_status weir_kafka_enter(weir_kafka *kafka, weir_error **error) {
    pthread_mutex_lock(&kafka->lock);
    if (!kafka->waited_until_ms) kafka->waited_until_ms = weir_steady_ms();
    if (kafka->probe.rk) return WEIR_OK;
    weir_tuning tuning = {0};
    weir_tune(&tuning, true, "isolation.level", "read_uncommitted");
    WEIR_TRY(weir_handle_open(&kafka->probe, &kafka->shared, WEIR_JOB_PROBE, &tuning, NULL, error));
    return weir_handle_check(&kafka->probe, error);
}

/* A longer gap than one call can take was a freeze of the process, and says nothing of Kafka. */
static weir_status check_first_contact(weir_kafka *kafka, weir_error **error) {
    int64_t now_ms = weir_steady_ms();
    kafka->waited_ms += weir_min(now_ms - kafka->waited_until_ms, WAIT_MS + FIRST_WAIT_MS);
    kafka->waited_until_ms = now_ms;
    if (kafka->shared.has_connected ||
        kafka->waited_ms < (kafka->probe.found_all_down ? REFUSED_MS : UNANSWERED_MS))
        return WEIR_OK;
    return weir_kafka_fail(&kafka->shared, error, WEIR_BROKER,
                           "cannot reach Kafka at %s; check the address, that the broker is "
                           "running, and security.protocol. %s",
                           weir_kafka_servers(&kafka->shared),
                           kafka->probe.complaint[0] ? kafka->probe.complaint
                                                     : "It has not answered.");
}

static void close_asker(weir_kafka *kafka, weir_asker asker) {
    kafka->silent_since_ms[asker] = 0;
    if (asker == WEIR_ASKER_PROBE || asker == WEIR_ASKER_LOCATOR) weir_handle_close(&kafka->probe);
    if (asker == WEIR_ASKER_BROWSER) weir_handle_close(&kafka->browser);
    for (size_t i = 0; asker == WEIR_ASKER_OFFSETS && i < WEIR_COUNT(kafka->offsets); i++)
        weir_handle_close(&kafka->offsets[i].handle);
}

static weir_status serve_handles(weir_kafka *kafka, weir_error **error) {
    const weir_handle *handles[] = {&kafka->probe, &kafka->browser, &kafka->offsets[0].handle,
                                    &kafka->offsets[1].handle};
    for (size_t i = 0; i < WEIR_COUNT(handles); i++) {
        if (!handles[i]->rk) continue;
        rd_kafka_poll(handles[i]->rk, 0);
        WEIR_TRY(weir_handle_check(handles[i], error));
    }
    return WEIR_OK;
}

weir_status weir_kafka_exit(weir_kafka *kafka, weir_asker asker, weir_status status,
                            weir_error **error) {
    int64_t *silent_since_ms = &kafka->silent_since_ms[asker];
    weir_status verdict = serve_handles(kafka, status == WEIR_UNAVAILABLE ? error : NULL);
    if (status != WEIR_UNAVAILABLE) {
        *silent_since_ms = 0;
    } else {
        if (verdict == WEIR_OK) verdict = check_first_contact(kafka, error);
        if (verdict != WEIR_OK) status = verdict;
        if (!*silent_since_ms) *silent_since_ms = weir_steady_ms();
        if (weir_steady_ms() - *silent_since_ms >= SILENT_MS) close_asker(kafka, asker);
    }
    pthread_mutex_unlock(&kafka->lock);
    return status;
}

/* The body of an operation that is just `call`, which uses `kafka` and `error`. */
#define ASK(asker, call)                                                                           \
    weir_kafka *kafka = (weir_kafka *)transport;                                                   \
    weir_status status = weir_kafka_enter(kafka, error);                                           \
    return weir_kafka_exit(kafka, asker, status == WEIR_OK ? (call) : status, error)

/* ---- Metadata ---- */

static weir_status take_metadata(weir_kafka *kafka, const rd_kafka_metadata_t *metadata,
                                 weir_topic_description *facts, weir_error **error) {
    const rd_kafka_metadata_topic_t *topic = NULL;
    for (int i = 0; i < metadata->topic_cnt && !topic; i++)
        if (strcmp(metadata->topics[i].topic, facts->name) == 0) topic = &metadata->topics[i];
    facts->partition_count = 0;
    facts->id[0] = '\0';
    if (!topic) return weir_kafka_later(kafka, facts->name, RD_KAFKA_RESP_ERR__NOENT);
    if (topic->err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
        topic->err == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION)
        return WEIR_OK;
    facts->is_denied = topic->err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
    if (facts->is_denied) return weir_fail_acl(error, "Read or Write", "topic", facts->name);
    if (topic->err) return weir_kafka_later(kafka, facts->name, topic->err);
    for (int i = 0; i < topic->partition_cnt; i++) {
        if (topic->partitions[i].leader < 0)
            return weir_kafka_later(kafka, facts->name, RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE);
        /* A partition that is being moved lists its old and its new replicas together. */
        int32_t replicas = topic->partitions[i].replica_cnt;
        if (i == 0 || replicas < facts->replica_count) facts->replica_count = replicas;
    }
    facts->partition_count = topic->partition_cnt;
    return WEIR_OK;
}

/* One request covers all the topics that the handle has objects for. */
static weir_status describe_topics(weir_kafka *kafka, weir_topic_description *topics, size_t count,
                                   weir_error **error) {
    rd_kafka_t *rk = kafka->probe.rk;
    rd_kafka_topic_t **held = calloc(count + 1, sizeof(void *));
    if (!held) return weir_fail_memory(error);
    for (size_t i = 0; i < count; i++) held[i] = rd_kafka_topic_new(rk, topics[i].name, NULL);
    const rd_kafka_metadata_t *metadata = NULL;
    int wait_ms =
        kafka->shared.has_connected || kafka->waited_ms > WAIT_MS ? WAIT_MS : FIRST_WAIT_MS;
    rd_kafka_resp_err_t code = rd_kafka_metadata(rk, 0, NULL, &metadata, wait_ms);
    for (size_t i = 0; i < count; i++)
        if (held[i]) rd_kafka_topic_destroy(held[i]);
    free(held);
    if (code) return weir_kafka_later(kafka, "its topics", code);
    kafka->shared.has_connected = true;
    weir_status status = WEIR_OK;
    for (size_t i = 0; i < count && status == WEIR_OK; i++)
        status = take_metadata(kafka, metadata, &topics[i], error);
    rd_kafka_metadata_destroy(metadata);
    return status == WEIR_OK ? weir_kafka_find_ids(kafka, topics, count) : status;
}

/* ---- Offsets ---- */

/* Copies the answers in `list`, which it takes. Where one has no offset, its position stays. */
static weir_status take_offsets(weir_kafka *kafka, rd_kafka_resp_err_t code,
                                rd_kafka_topic_partition_list_t *list,
                                weir_partition_offset *offsets, size_t count, weir_error **error) {
    const char *topic = offsets[0].topic;
    for (int i = 0; i < list->cnt; i++) {
        if (!list->elems[i].err) continue;
        code = list->elems[i].err;
        topic = list->elems[i].topic;
        if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) break;
    }
    weir_status status = WEIR_OK;
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        status = weir_fail_acl(error, "Describe", "topic", topic);
    else if (code)
        status = weir_kafka_later(kafka, "offsets", code);
    for (size_t i = 0; status == WEIR_OK && i < count; i++) {
        const rd_kafka_topic_partition_t *found =
            rd_kafka_topic_partition_list_find(list, offsets[i].topic, offsets[i].partition);
        if (found->offset >= 0) offsets[i].offset = found->offset;
    }
    rd_kafka_topic_partition_list_destroy(list);
    return status;
}

static weir_status list_offsets(weir_kafka *kafka, int64_t time_ms, weir_partition_offset *offsets,
                                size_t count, weir_error **error) {
    rd_kafka_topic_partition_list_t *list = weir_kafka_list(offsets, count);
    for (int i = 0; i < list->cnt; i++) list->elems[i].offset = time_ms;
    int64_t began_ms = weir_steady_ms();
    rd_kafka_resp_err_t code = rd_kafka_offsets_for_times(kafka->probe.rk, list, WAIT_MS);
    if (!code) kafka->round_trip_ms = weir_steady_ms() - began_ms;
    return take_offsets(kafka, code, list, offsets, count, error);
}

/* The end is found first, so that no record that arrives meanwhile is passed over. */
static weir_status locate_offsets(weir_kafka *kafka, int64_t time_ms,
                                  weir_partition_offset *offsets, size_t count,
                                  weir_error **error) {
    for (size_t i = 0; i < count; i++) offsets[i].offset = WEIR_NO_OFFSET;
    WEIR_TRY(list_offsets(kafka, weir_min(time_ms, WEIR_HIGH_WATERMARK), offsets, count, error));
    for (size_t i = 0; i < count; i++)
        if (offsets[i].offset < 0)
            return weir_kafka_later(kafka, "offsets", RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE);
    return time_ms < 0 ? WEIR_OK : list_offsets(kafka, time_ms, offsets, count, error);
}

static weir_status open_offsets(weir_kafka *kafka, const char *group, weir_handle **handle,
                                weir_error **error) {
    weir_offsets_handle *chosen = &kafka->offsets[0];
    if (chosen->group[0] && strcmp(chosen->group, group) != 0) chosen = &kafka->offsets[1];
    *handle = &chosen->handle;
    if (chosen->handle.rk && strcmp(chosen->group, group) == 0) return WEIR_OK;
    weir_handle_close(&chosen->handle);
    (void)snprintf(chosen->group, sizeof chosen->group, "%s", group);
    weir_tuning tuning = {0};
    weir_tune(&tuning, true, "group.id", "%s", group);
    return weir_handle_open(&chosen->handle, &kafka->shared, WEIR_JOB_OFFSETS, &tuning, NULL,
                            error);
}

static weir_status fetch_committed(weir_kafka *kafka, const char *group,
                                   weir_partition_offset *offsets, size_t count,
                                   weir_error **error) {
    weir_handle *handle = NULL;
    WEIR_TRY(open_offsets(kafka, group, &handle, error));
    for (size_t i = 0; i < count; i++) offsets[i].offset = WEIR_NO_OFFSET;
    rd_kafka_topic_partition_list_t *list = weir_kafka_list(offsets, count);
    int wait_ms = (int)weir_min(OFFSETS_WAIT_MS + 2 * kafka->round_trip_ms, WAIT_MS);
    rd_kafka_resp_err_t code = rd_kafka_committed(handle->rk, list, wait_ms);
    /* A refusal to name the group's coordinator comes only by this way. */
    bool is_denied = code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED;
    for (rd_kafka_message_t *notice; (notice = rd_kafka_consumer_poll(handle->rk, 0));) {
        is_denied |= notice->err == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED;
        rd_kafka_message_destroy(notice);
    }
    weir_status status = take_offsets(kafka, code, list, offsets, count, error);
    if (is_denied) return weir_fail_acl(error, "Describe", "group", group);
    return status == WEIR_OK ? weir_handle_check(handle, error) : status;
}

/* ---- Records ---- */

typedef struct browsing {
    weir_topic topic;
    weir_partition_offset *from;
    int64_t until;
    weir_messages_fn visit;
    void *user;
    weir_inbox inbox;
} browsing;

static weir_status browse(weir_kafka *kafka, browsing *b, rd_kafka_queue_t *queue,
                          weir_error **error) {
    int64_t heard_ms = weir_steady_ms();
    int64_t patience_ms = WAIT_MS;
    while (b->from->offset < b->until) {
        weir_batch batch;
        WEIR_TRY(weir_inbox_fill(&b->inbox, &kafka->shared, queue, &b->topic, &batch, error));
        size_t count = batch.count;
        while (count > 0 && batch.messages[count - 1].offset >= b->until) count--;
        if (count > 0) {
            b->from->offset = batch.messages[count - 1].offset + 1;
            WEIR_TRY(b->visit(b->user, batch.messages, count));
            heard_ms = weir_steady_ms();
        }
        if (count < batch.count || batch.end_offset != WEIR_NO_OFFSET) return WEIR_OK;
        if (batch.out_of_range)
            return weir_fail(error, WEIR_NOT_FOUND,
                             "partition %d of topic '%s' does not have offset %lld",
                             b->from->partition, b->from->topic, (long long)b->from->offset);
        /* Aborted records are fetched but not delivered, so giving up would lose the way that has
         * been made through them. Behind a quota, each reply is followed by a long silence. */
        if (count == 0 && weir_handle_fetched_bytes(&kafka->browser) > 0) {
            weir_handle_allow_fetches(&kafka->browser, READ_AHEAD_BYTES);
            heard_ms = weir_steady_ms();
            patience_ms = SILENT_MS;
        }
        if (weir_steady_ms() - heard_ms >= patience_ms)
            return weir_kafka_later(kafka, "records", RD_KAFKA_RESP_ERR__TIMED_OUT);
        if (count == 0) usleep(READ_POLL_US);
    }
    return WEIR_OK;
}

/* librdkafka's simple consumer needs no group, and so no ACL on one. */
static weir_status read_partition(weir_kafka *kafka, browsing *b, weir_error **error) {
    if (!kafka->browser.rk)
        WEIR_TRY(
            weir_handle_open(&kafka->browser, &kafka->shared, WEIR_JOB_BROWSER, NULL, NULL, error));
    rd_kafka_t *rk = kafka->browser.rk;
    rd_kafka_topic_t *topic = rd_kafka_topic_new(rk, b->from->topic, NULL);
    if (!topic) return weir_fail(error, WEIR_INVALID, "'%s' is no topic's name", b->from->topic);
    const rd_kafka_metadata_t *metadata = NULL;
    rd_kafka_resp_err_t code = rd_kafka_metadata(rk, 0, topic, &metadata, WAIT_MS);
    if (!code) rd_kafka_metadata_destroy(metadata);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(rk);
    weir_handle_allow_fetches(&kafka->browser, READ_AHEAD_BYTES);
    if (!code && rd_kafka_consume_start_queue(topic, b->from->partition, b->from->offset, queue))
        code = rd_kafka_last_error();
    weir_status status =
        code ? weir_kafka_later(kafka, "records", code) : browse(kafka, b, queue, error);
    weir_inbox_release(&b->inbox);
    if (!code) rd_kafka_consume_stop(topic, b->from->partition);
    weir_handle_allow_fetches(&kafka->browser, SIZE_MAX);
    rd_kafka_queue_destroy(queue);
    rd_kafka_topic_destroy(topic);
    return status;
}

static weir_status read_records(weir_kafka *kafka, weir_partition_offset *from, int64_t until,
                                weir_messages_fn visit, void *user, weir_error **error) {
    browsing *b = calloc(1, sizeof *b);
    if (!b) return weir_fail_memory(error);
    b->topic = (weir_topic){.name = from->topic, .index = SIZE_MAX};
    b->from = from;
    b->until = until;
    b->visit = visit;
    b->user = user;
    weir_status status = read_partition(kafka, b, error);
    free(b);
    return status;
}

static void take_delivery(rd_kafka_t *rk, const rd_kafka_message_t *message, void *opaque) {
    rd_kafka_resp_err_t *code = weir_handle_owner(opaque);
    (void)rk;
    if (!*code) *code = message->err;
}

static void prepare_appender(rd_kafka_conf_t *conf) {
    rd_kafka_conf_set_dr_msg_cb(conf, take_delivery);
}

static weir_status append_records(weir_kafka *kafka, const weir_message *messages, size_t count,
                                  weir_error **error) {
    rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR_NO_ERROR;
    weir_handle producer = {.owner = &code};
    /* A repeat is harmless here, and waiting for a producer id costs half a second. */
    weir_tuning tuning = {0};
    weir_tune(&tuning, true, "enable.idempotence", "false");
    WEIR_TRY(weir_handle_open(&producer, &kafka->shared, WEIR_JOB_PRODUCER, &tuning,
                              prepare_appender, error));
    for (size_t i = 0; i < count && !code; i++) {
        const weir_message *m = &messages[i];
        code = rd_kafka_producev(
            producer.rk, RD_KAFKA_V_TOPIC(m->topic->name), RD_KAFKA_V_PARTITION(m->partition),
            RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_KEY(m->key.data, m->key.size),
            RD_KAFKA_V_VALUE((void *)m->value.data, m->value.size), RD_KAFKA_V_END);
    }
    const rd_kafka_metadata_t *metadata = NULL;
    if (!rd_kafka_metadata(producer.rk, 0, NULL, &metadata, WAIT_MS))
        rd_kafka_metadata_destroy(metadata);
    rd_kafka_resp_err_t unflushed = rd_kafka_flush(producer.rk, APPEND_WAIT_MS);
    if (!code) code = unflushed;
    weir_handle_close(&producer);
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        return weir_fail_acl(error, "Write", "topic", messages[0].topic->name);
    return code ? weir_kafka_later(kafka, "a write", code) : WEIR_OK;
}

/* ---- The operations ---- */

static weir_status describe(weir_transport *transport, weir_topic_description *topics, size_t count,
                            weir_error **error) {
    ASK(WEIR_ASKER_PROBE, describe_topics(kafka, topics, count, error));
}

static weir_status settings(weir_transport *transport, weir_topic_description *topics, size_t count,
                            weir_arena *arena, weir_error **error) {
    ASK(WEIR_ASKER_PROBE, weir_admin_settings(kafka, topics, count, arena, error));
}

static weir_status create(weir_transport *transport, const weir_topic_description *topics,
                          size_t count, weir_error **error) {
    ASK(WEIR_ASKER_PROBE, weir_admin_create(kafka, topics, count, error));
}

static weir_status locate(weir_transport *transport, int64_t time_ms,
                          weir_partition_offset *offsets, size_t count, weir_error **error) {
    ASK(WEIR_ASKER_LOCATOR, locate_offsets(kafka, time_ms, offsets, count, error));
}

static weir_status committed(weir_transport *transport, const char *group,
                             weir_partition_offset *offsets, size_t count, weir_error **error) {
    ASK(WEIR_ASKER_OFFSETS, fetch_committed(kafka, group, offsets, count, error));
}

static weir_status trim(weir_transport *transport, const weir_partition_offset *offsets,
                        size_t count, weir_error **error) {
    ASK(WEIR_ASKER_PROBE, weir_admin_trim(kafka, offsets, count, error));
}

static weir_status read_range(weir_transport *transport, weir_partition_offset *from, int64_t until,
                              weir_messages_fn visit, void *user, weir_error **error) {
    ASK(WEIR_ASKER_BROWSER, read_records(kafka, from, until, visit, user, error));
}

static weir_status append(weir_transport *transport, const weir_message *messages, size_t count,
                          weir_error **error) {
    ASK(WEIR_ASKER_PROBE, append_records(kafka, messages, count, error));
}

static weir_status members(weir_transport *transport, const char *group, weir_arena *arena,
                           const weir_group_member **found, size_t *count, weir_error **error) {
    ASK(WEIR_ASKER_PROBE, weir_admin_members(kafka, group, arena, found, count, error));
}

static weir_status erase(weir_transport *transport, const char *group, const char *const *topics,
                         size_t count, weir_error **error) {
    ASK(WEIR_ASKER_PROBE, weir_admin_erase(kafka, group, topics, count, error));
}

static weir_status make_client(weir_transport *transport, const weir_client_setup *setup,
                               weir_client **client, weir_error **error) {
    return weir_kafka_client_new(&((weir_kafka *)transport)->shared, setup, client, error);
}

static void trouble(weir_transport *transport, char *text, size_t size) {
    weir_kafka *kafka = (weir_kafka *)transport;
    pthread_mutex_lock(&kafka->lock);
    (void)snprintf(text, size, "Kafka at %s is not ready: %s. %s",
                   weir_kafka_servers(&kafka->shared),
                   kafka->trouble[0] ? kafka->trouble : "new topics have not appeared",
                   kafka->probe.complaint);
    pthread_mutex_unlock(&kafka->lock);
}

static void free_transport(weir_transport *transport) {
    weir_kafka *kafka = (weir_kafka *)transport;
    close_asker(kafka, WEIR_ASKER_OFFSETS);
    close_asker(kafka, WEIR_ASKER_BROWSER);
    close_asker(kafka, WEIR_ASKER_PROBE);
    weir_buf_release(&kafka->shared.token.text);
    pthread_mutex_destroy(&kafka->lock);
    free(kafka);
}

weir_status weir_kafka_new(const weir_app_options *options, weir_transport **transport,
                           weir_error **error) {
    static const weir_transport_ops ops = {.describe_topics = describe,
                                           .describe_configs = settings,
                                           .create_topics = create,
                                           .list_offsets = locate,
                                           .committed_offsets = committed,
                                           .delete_records = trim,
                                           .read_range = read_range,
                                           .produce_and_wait = append,
                                           .new_client = make_client,
                                           .describe_group = members,
                                           .delete_group_and_topics = erase,
                                           .explain_silence = trouble,
                                           .free = free_transport};
    WEIR_TRY(weir_kafka_check_settings(&(weir_kafka_shared){.options = options}, error));
    weir_kafka *kafka = calloc(1, sizeof *kafka);
    if (!kafka) return weir_fail_memory(error);
    kafka->transport.ops = &ops;
    kafka->shared.options = options;
    kafka->shared.token.lock = kafka->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    *transport = &kafka->transport;
    return WEIR_OK;
}
