#include "instance/manifest.h"

#include "base/error.h"

/* A record's key is the topic's name. Its value is the version, the kind, the partition count,
 * the fingerprint, the stamp, the partitioner, whether there are strays, and then the topic's id.
 * Version 1 lacks the partitioner and the strays. */
enum { FORMAT_VERSION = 2, HEAD_SIZE = 1 + 1 + 4 + 8 + 8 + 1 + 1 };

typedef struct reading {
    const char *topic;
    weir_arena *arena;
    weir_manifest *manifest;
    weir_error **error;
} reading;

const weir_manifest_record *weir_manifest_find(const weir_manifest *manifest, const char *name) {
    for (size_t i = 0; i < manifest->count; i++)
        if (strcmp(manifest->items[i].name, name) == 0) return &manifest->items[i];
    return NULL;
}

static char *copy_text(weir_arena *arena, weir_bytes bytes) {
    return weir_arena_format(arena, "%.*s", (int)bytes.size, (const char *)bytes.data);
}

static weir_status read_record(reading *r, const weir_message *message) {
    weir_reader reader = weir_reader_of(message->value);
    uint8_t version = weir_read_u8(&reader);
    weir_manifest_record item = {.kind = weir_read_u8(&reader)};
    item.partition_count = (int32_t)weir_read_u32(&reader);
    item.fingerprint = (uint64_t)weir_read_i64(&reader);
    item.stamp = (uint64_t)weir_read_i64(&reader);
    item.is_v1 = version == 1;
    item.partitioner = item.is_v1 ? WEIR_NO_PARTITIONER : weir_read_u8(&reader) - 1;
    item.has_strays = !item.is_v1 && weir_read_u8(&reader);
    if (reader.bad || !message->key.data || version < 1 || version > FORMAT_VERSION ||
        item.partitioner > WEIR_PARTITIONER_ANY)
        return weir_fail(r->error, WEIR_INCOMPATIBLE,
                         "the record at offset %lld of topic '%s' was not written by this release "
                         "of Weir; run the release that wrote it, or choose another application id",
                         (long long)message->offset, r->topic);
    item.name = copy_text(r->arena, message->key);
    item.topic_id = copy_text(r->arena, weir_read_bytes(&reader, reader.left));
    if (!item.name || !item.topic_id) return weir_fail_memory(r->error);

    weir_manifest *manifest = r->manifest;
    weir_manifest_record *first = (weir_manifest_record *)weir_manifest_find(manifest, item.name);
    if (first) {
        if (first->partitioner == WEIR_NO_PARTITIONER && !item.is_v1 &&
            (first->is_v1 || item.partitioner != WEIR_NO_PARTITIONER))
            *first = item;
        first->is_contested = item.partitioner != first->partitioner;
        return WEIR_OK;
    }
    weir_manifest_record *items =
        weir_arena_grow(r->arena, manifest->items, manifest->count, sizeof item);
    if (!items) return weir_fail_memory(r->error);
    items[manifest->count++] = item;
    manifest->items = items;
    return WEIR_OK;
}

static weir_status read_records(void *user, const weir_message *messages, size_t count) {
    for (size_t i = 0; i < count; i++) WEIR_TRY(read_record(user, &messages[i]));
    return WEIR_OK;
}

weir_status weir_read_whole(weir_transport *transport, const char *topic, int32_t partition,
                            weir_messages_fn visit, void *user, weir_error **error) {
    weir_partition_offset from = {.topic = topic, .partition = partition};
    weir_partition_offset end = from;
    WEIR_TRY(transport->ops->list_offsets(transport, WEIR_HIGH_WATERMARK, &end, 1, error));
    if (end.offset == 0) return WEIR_OK;
    WEIR_TRY(transport->ops->list_offsets(transport, WEIR_LOW_WATERMARK, &from, 1, error));
    return transport->ops->read_range(transport, &from, end.offset, visit, user, error);
}

weir_status weir_manifest_read(weir_transport *transport, const char *topic, weir_arena *arena,
                               weir_manifest *manifest, weir_error **error) {
    *manifest = (weir_manifest){0};
    reading r = {topic, arena, manifest, error};
    return weir_read_whole(transport, topic, 0, read_records, &r, error);
}

static weir_bytes encode(weir_arena *arena, const weir_manifest_record *item) {
    weir_bytes id = weir_bytes_text(item->topic_id);
    uint8_t *value = weir_arena_alloc(arena, HEAD_SIZE + id.size, 1);
    if (!value) return WEIR_NULL;
    value[0] = FORMAT_VERSION;
    value[1] = (uint8_t)item->kind;
    weir_put_u32(value + 2, (uint32_t)item->partition_count);
    weir_put_i64(value + 6, (int64_t)item->fingerprint);
    weir_put_i64(value + 14, (int64_t)item->stamp);
    value[22] = (uint8_t)(item->partitioner + 1);
    value[23] = item->has_strays;
    memcpy(value + HEAD_SIZE, id.data, id.size);
    return weir_bytes_of(value, HEAD_SIZE + id.size);
}

weir_status weir_manifest_add(weir_transport *transport, const char *topic,
                              const weir_manifest *additions, weir_error **error) {
    const weir_topic target = {
        .name = topic, .index = SIZE_MAX, .role = WEIR_ROLE_CHANGELOG, .partition_count = 1};
    weir_arena arena = {0};
    weir_message *messages = weir_arena_alloc(&arena, additions->count, sizeof *messages);
    bool made = messages != NULL;
    for (size_t i = 0; made && i < additions->count; i++) {
        const weir_manifest_record *item = &additions->items[i];
        messages[i] = (weir_message){
            .topic = &target, .key = weir_bytes_text(item->name), .value = encode(&arena, item)};
        made = messages[i].value.data != NULL;
    }
    weir_status status =
        made ? transport->ops->produce_and_wait(transport, messages, additions->count, error)
             : weir_fail_memory(error);
    weir_arena_release(&arena);
    return status;
}
