#include "kafka/native/network.h"

#include "base/error.h"
#include "base/times.h"
#include "kafka/settings.h"
#include <assert.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { DEFAULT_PORT = 9092, METADATA_PAUSE_MS = 100, CONTACT_PATIENCE_MS = 1000, EVENT_COUNT = 64 };

/* ---- Brokers ---- */

static weir_broker *find_broker(const weir_network *network, int32_t id) {
    weir_broker *broker = id < 0 ? NULL : network->brokers;
    while (broker && broker->id != id) broker = broker->next;
    return broker;
}

weir_broker *weir_network_broker(weir_network *network, const weir_broker_address *address) {
    weir_endpoint endpoint = {.port = address->port};
    if (address->host.size == 0 || address->host.size >= sizeof endpoint.host) return NULL;
    memcpy(endpoint.host, address->host.data, address->host.size);
    weir_broker *broker = find_broker(network, address->id);
    if (broker) {
        broker->has_moved |= broker->endpoint.port != endpoint.port ||
                             strcmp(broker->endpoint.host, endpoint.host) != 0;
        broker->endpoint = endpoint;
        return broker;
    }
    broker = weir_arena_alloc(&network->arena, 1, sizeof *broker);
    if (!broker) {
        weir_channel_fail_memory(&network->context);
        return NULL;
    }
    broker->next = network->brokers;
    broker->id = address->id;
    broker->endpoint = endpoint;
    for (size_t use = 0; use < WEIR_USE_COUNT; use++)
        weir_channel_init(&broker->channels[use], &network->context, &broker->endpoint);
    return network->brokers = broker;
}

/* As librdkafka reads it: [PROTOCOL://]HOST[:PORT], where an IPv6 address with a port is in
 * brackets, and no host means this machine. */
static weir_broker_address parse_address(const char *text, size_t length) {
    const char *end = text + length;
    const char *scheme = memmem(text, length, "://", 3);
    if (scheme) text = scheme + 3;
    const char *colon = memrchr(text, ':', (size_t)(end - text));
    weir_broker_address address = {.id = -1, .port = DEFAULT_PORT};
    if (colon && (colon == memchr(text, ':', (size_t)(end - text)) || colon[-1] == ']')) {
        address.port = (int32_t)strtol(colon + 1, NULL, 10);
        end = colon;
    }
    if (end - text >= 2 && *text == '[' && end[-1] == ']') text++, end--;
    address.host =
        text < end ? weir_bytes_of(text, (size_t)(end - text)) : weir_bytes_text("localhost");
    return address;
}

weir_channel *weir_network_any(weir_network *network) {
    int64_t now_ms = network->context.now_ms;
    weir_channel *channel = &network->contact->channels[WEIR_USE_CONTROL];
    if (weir_channel_prepare(channel)) {
        network->contacted_ms = 0;
        return channel;
    }
    if (!network->contacted_ms) network->contacted_ms = now_ms;
    if (channel->state == WEIR_CHANNEL_CLOSED ||
        now_ms - network->contacted_ms > CONTACT_PATIENCE_MS) {
        network->contact = network->contact->next ? network->contact->next : network->brokers;
        network->contacted_ms = 0;
    }
    return NULL;
}

/* ---- Leaders ---- */

void weir_network_refresh(weir_network *network) {
    network->wants_metadata = true;
}

/* A topic that a sink names at run time may be one of the layout's too, with other partitions. */
weir_topic_leaders *weir_network_topic(weir_network *network, const weir_topic *topic) {
    weir_topic_leaders *found = network->topics;
    while (found && (found->partition_count != topic->partition_count ||
                     strcmp(found->name, topic->name) != 0))
        found = found->next;
    if (found) return found;
    found = weir_arena_alloc(&network->arena, 1,
                             sizeof *found + (size_t)topic->partition_count * sizeof(weir_leader));
    if (found) found->name = weir_arena_format(&network->arena, "%s", topic->name);
    if (!found || !found->name) return NULL;
    found->partition_count = topic->partition_count;
    found->next = network->topics;
    network->metadata_due_ms = 0;
    weir_network_refresh(network);
    return network->topics = found;
}

weir_channel *weir_network_leader(weir_network *network, const weir_topic_leaders *topic,
                                  int32_t partition, weir_channel_use use) {
    assert(partition >= 0 && partition < topic->partition_count);
    weir_broker *broker = topic->leaders[partition].broker;
    if (!broker || weir_channel_is_down(&broker->channels[use])) weir_network_refresh(network);
    return broker ? &broker->channels[use] : NULL;
}

/* A broker's metadata may be out of date. That is harmless, since the broker that it names then
 * says that it is not the leader. */
static void note_leader(weir_network *network, const weir_partition_reply *found) {
    for (weir_topic_leaders *topic = network->topics; topic; topic = topic->next) {
        if (!weir_bytes_equal(found->topic, weir_bytes_text(topic->name))) continue;
        topic->code = (int16_t)(found->partition < 0 ? found->code : 0);
        if (found->partition < 0)
            memset(topic->leaders, 0, (size_t)topic->partition_count * sizeof(weir_leader));
        else if (found->partition < topic->partition_count)
            topic->leaders[found->partition] =
                (weir_leader){find_broker(network, found->leader), found->leader_epoch};
    }
}

/* Each refresh asks another broker, so that one whose view is stuck cannot mislead it for long. */
static void take_metadata(void *user, uint64_t request, weir_reply *reply) {
    weir_network *network = user;
    (void)request;
    network->awaits_metadata = false;
    network->wants_metadata |= !reply;
    if (!reply) return;
    network->broker_count = 0;
    for (weir_broker_address address; weir_reply_next_broker(reply, &address);)
        network->broker_count += address.id >= 0 && weir_network_broker(network, &address);
    for (weir_partition_reply found; weir_reply_next_partition(reply, &found);)
        note_leader(network, &found);
    for (weir_broker *next = network->contact;;) {
        next = next->next ? next->next : network->brokers;
        if (next != network->contact && next->channels[WEIR_USE_CONTROL].state != WEIR_CHANNEL_OPEN)
            continue;
        network->contact = next;
        break;
    }
}

static void ask_for_metadata(weir_network *network) {
    if (!network->wants_metadata || network->awaits_metadata ||
        network->context.now_ms < network->metadata_due_ms)
        return;
    weir_channel *channel = weir_network_any(network);
    if (!channel) return;
    size_t count = 0;
    for (const weir_topic_leaders *topic = network->topics; topic; topic = topic->next) count++;
    weir_buf *out = weir_channel_begin(channel, WEIR_API_METADATA);
    weir_request_metadata(out, count);
    for (const weir_topic_leaders *topic = network->topics; topic; topic = topic->next)
        weir_request_metadata_topic(out, topic->name);
    weir_request_metadata_end(out);
    weir_channel_send(channel, 0, take_metadata, network);
    network->wants_metadata = false;
    network->awaits_metadata = true;
    network->metadata_due_ms = network->context.now_ms + METADATA_PAUSE_MS;
}

/* ---- Serving ---- */

/* Replies are read before silence is judged, since it may be this thread that was away. */
void weir_network_serve(weir_network *network, int64_t wait_ms) {
    struct epoll_event events[EVENT_COUNT];
    network->context.now_ms = weir_steady_ms();
    ask_for_metadata(network);
    int count = epoll_wait(network->context.epoll_fd, events, EVENT_COUNT, (int)wait_ms);
    if (wait_ms > 0) network->context.now_ms = weir_steady_ms();
    for (int i = 0; i < count; i++) weir_channel_serve(events[i].data.ptr);
    if (count < 0 || count == EVENT_COUNT) return;
    for (weir_broker *broker = network->brokers; broker; broker = broker->next) {
        for (size_t use = 0; use < WEIR_USE_COUNT; use++) {
            if (broker->has_moved) weir_channel_reset(&broker->channels[use]);
            weir_channel_review(&broker->channels[use]);
        }
        broker->has_moved = false;
    }
    ask_for_metadata(network);
}

weir_status weir_network_check(const weir_network *network, weir_error **error) {
    if (network->context.status != WEIR_OK) weir_error_copy(error, network->context.error);
    return network->context.status;
}

static uint32_t needed_apis(const weir_native_config *config, bool is_transactional) {
    uint32_t needed = (1U << (is_transactional ? WEIR_API_COUNT : WEIR_API_ADD_PARTITIONS)) - 1;
    if (config->credentials.mechanism) return needed;
    return needed & ~(1U << WEIR_API_SASL_HANDSHAKE | 1U << WEIR_API_SASL_AUTHENTICATE);
}

weir_status weir_network_open(weir_network *network, weir_kafka_shared *shared,
                              const weir_client_setup *setup, weir_error **error) {
    *network =
        (weir_network){.context = {.shared = shared,
                                   .config = weir_native_config_of(shared, setup->transactional),
                                   .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
                                   .now_ms = weir_steady_ms()}};
    weir_channel_context *context = &network->context;
    if (context->epoll_fd < 0)
        return weir_fail(error, WEIR_NO_MEMORY,
                         "cannot open another file for Kafka; raise the limit with ulimit -n");
    context->most_buffer_bytes = setup->buffer_bytes / 8;
    context->needed_apis = needed_apis(&context->config, setup->transactional);
    if (context->config.uses_tls) WEIR_TRY(weir_tls_open(&context->tls, shared, error));
    for (const char *at = weir_kafka_servers(shared); *(at += strspn(at, ", "));) {
        size_t length = strcspn(at, ", ");
        weir_broker_address address = parse_address(at, length);
        weir_network_broker(network, &address);
        at += length;
    }
    network->contact = network->brokers;
    WEIR_TRY(weir_network_check(network, error));
    if (network->contact) return WEIR_OK;
    return weir_fail(error, WEIR_INVALID, "no broker was given; give one as HOST:PORT");
}

void weir_network_close(weir_network *network) {
    for (weir_broker *broker = network->brokers; broker; broker = broker->next)
        for (size_t use = 0; use < WEIR_USE_COUNT; use++)
            weir_channel_release(&broker->channels[use]);
    weir_tls_close(&network->context.tls);
    if (network->context.epoll_fd >= 0) close(network->context.epoll_fd);
    weir_error_free(network->context.error);
    weir_arena_release(&network->arena);
}
