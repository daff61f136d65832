#include "kafka/protocol/record_batch.h"

#include "kafka/protocol/crc32c.h"
#include "kafka/protocol/wire.h"
#include <assert.h>
#include <stdlib.h>

/* Where the header's fields are. The length counts from the leader's epoch, and the checksum from
 * the attributes. */
enum {
    AT_BASE_OFFSET = 0,
    AT_LENGTH = 8,
    AT_LEADER_EPOCH = 12,
    AT_MAGIC = 16,
    AT_CRC = 17,
    AT_ATTRIBUTES = 21,
    AT_FLAGS = 22, /* the attributes' low byte */
    AT_LAST_DELTA = 23,
    AT_FIRST_TIME = 27,
    AT_LATEST_TIME = 35,
    AT_PRODUCER = 43,
    AT_PRODUCER_EPOCH = 51,
    AT_SEQUENCE = 53,
    AT_COUNT = 57
};
enum { COMPRESSION_BITS = 7, APPEND_TIME = 8, TRANSACTIONAL = 16, CONTROL = 32 };
enum { MAGIC = 2, ABORT_MARKER = 0, ABORTED_ENTRY_SIZE = 16 };

/* Sums of what came from outside wrap, as they do in Java. */
static int64_t wrapping_add(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static size_t size_of_batch(const uint8_t *batch) {
    return AT_LEADER_EPOCH + (size_t)weir_get_u32(batch + AT_LENGTH);
}

/* ---- Writing ---- */

static size_t varint_size(uint64_t number) {
    return (size_t)(70 - __builtin_clzll(number | 1)) / 7;
}

/* A field's length is zigzag-encoded, with -1 for null. */
static uint64_t encoded_length(weir_bytes field) {
    return field.data ? (uint64_t)field.size << 1 : 1;
}

static size_t field_size(weir_bytes field) {
    return varint_size(encoded_length(field)) + field.size;
}

static inline uint8_t *put_field(uint8_t *at, weir_bytes field) {
    at = weir_put_varint(at, encoded_length(field));
    if (field.data) weir_copy_bytes(at, field.data, field.size);
    return at + field.size;
}

void weir_batch_builder_reset(weir_batch_builder *builder) {
    weir_buf_reset(&builder->bytes);
    builder->count = 0;
}

weir_status weir_batch_builder_add(weir_batch_builder *builder, const weir_message *message,
                                   int64_t timestamp_ms) {
    if (builder->count == 0) builder->first_ms = builder->latest_ms = timestamp_ms;
    if (timestamp_ms > builder->latest_ms) builder->latest_ms = timestamp_ms;
    uint64_t time = weir_zigzag((int64_t)((uint64_t)timestamp_ms - (uint64_t)builder->first_ms));
    uint64_t place = weir_zigzag(builder->count);
    size_t size = 1 + varint_size(time) + varint_size(place) + field_size(message->key) +
                  field_size(message->value);
    uint64_t header_count = 0;
    weir_bytes name;
    weir_bytes value;
    for (weir_bytes rest = message->headers; rest.size && weir_headers_next(&rest, &name, &value);
         header_count++)
        size += field_size(name) + field_size(value);
    size += varint_size(header_count << 1);

    size_t skipped = builder->count ? 0 : WEIR_BATCH_HEADER_SIZE;
    uint8_t *at = weir_buf_reserve(&builder->bytes, skipped + WEIR_VARINT_MAX + size);
    if (!at) return WEIR_NO_MEMORY;
    at = weir_put_varint(at + skipped, (uint64_t)size << 1);
    *at++ = 0; /* a record's attributes are unused */
    at = weir_put_varint(weir_put_varint(at, time), place);
    at = put_field(put_field(at, message->key), message->value);
    at = weir_put_varint(at, header_count << 1);
    for (weir_bytes rest = message->headers; rest.size && weir_headers_next(&rest, &name, &value);)
        at = put_field(put_field(at, name), value);
    weir_buf_wrote(&builder->bytes, at);
    builder->count++;
    return WEIR_OK;
}

weir_status weir_batch_builder_close(weir_batch_builder *builder, weir_compressor *compressor,
                                     weir_compression kind, weir_buf *scratch) {
    assert(builder->count > 0);
    uint8_t *batch = builder->bytes.own;
    if (kind != WEIR_COMPRESSION_NONE) {
        weir_bytes plain = weir_bytes_after(weir_buf_bytes(&builder->bytes), WEIR_BATCH_HEADER_SIZE);
        weir_buf_reset(scratch);
        WEIR_TRY(weir_compress(compressor, kind, plain, scratch));
        if (scratch->size < plain.size) {
            memcpy(batch + WEIR_BATCH_HEADER_SIZE, scratch->data, scratch->size);
            builder->bytes.size = WEIR_BATCH_HEADER_SIZE + scratch->size;
        } else {
            kind = WEIR_COMPRESSION_NONE;
        }
    }
    weir_put_i64(batch + AT_BASE_OFFSET, 0);
    weir_put_u32(batch + AT_LENGTH, (uint32_t)(builder->bytes.size - AT_LEADER_EPOCH));
    weir_put_u32(batch + AT_LEADER_EPOCH, UINT32_MAX);
    batch[AT_MAGIC] = MAGIC;
    weir_wire_put_i16(batch + AT_ATTRIBUTES, (int)kind);
    weir_put_u32(batch + AT_LAST_DELTA, (uint32_t)builder->count - 1);
    weir_put_i64(batch + AT_FIRST_TIME, builder->first_ms);
    weir_put_i64(batch + AT_LATEST_TIME, builder->latest_ms);
    weir_put_u32(batch + AT_COUNT, (uint32_t)builder->count);
    return WEIR_OK;
}

void weir_batch_builder_sign(weir_batch_builder *builder, weir_producer_id producer,
                             int32_t sequence, bool is_transactional) {
    uint8_t *batch = builder->bytes.own;
    if (is_transactional) batch[AT_FLAGS] |= TRANSACTIONAL;
    weir_put_i64(batch + AT_PRODUCER, producer.id);
    weir_wire_put_i16(batch + AT_PRODUCER_EPOCH, producer.epoch);
    weir_put_u32(batch + AT_SEQUENCE, (uint32_t)sequence);
    weir_put_u32(batch + AT_CRC,
                 weir_crc32c(weir_bytes_after(weir_buf_bytes(&builder->bytes), AT_ATTRIBUTES)));
}

/* ---- Choosing the committed batches ---- */

static inline int64_t read_signed(weir_reader *from) {
    return weir_unzigzag(weir_read_varint(from));
}

static inline weir_bytes read_field(weir_reader *from) {
    int64_t size = read_signed(from);
    return size < 0 ? WEIR_NULL : weir_read_bytes(from, (uint64_t)size);
}

typedef struct aborted_entry {
    int64_t producer;
    int64_t first_offset;
} aborted_entry;

/* The aborted transactions, sorted by their first offsets. Those from `next` on have not begun yet,
 * and the first `open_count` have begun and not yet met their markers. */
typedef struct aborted_list {
    aborted_entry *entries;
    size_t count;
    size_t next;
    size_t open_count;
} aborted_list;

static int by_first_offset(const void *a, const void *b) {
    int64_t left = ((const aborted_entry *)a)->first_offset;
    int64_t right = ((const aborted_entry *)b)->first_offset;
    return (left > right) - (left < right);
}

static weir_status sort_aborted(weir_bytes listed, weir_buf *scratch, aborted_list *list) {
    *list = (aborted_list){.count = listed.size / ABORTED_ENTRY_SIZE};
    if (list->count == 0) return WEIR_OK;
    weir_buf_reset(scratch);
    list->entries = (void *)weir_buf_reserve(scratch, list->count * sizeof(aborted_entry));
    if (!list->entries) return WEIR_NO_MEMORY;
    for (size_t i = 0; i < list->count; i++) {
        const uint8_t *entry = listed.data + i * ABORTED_ENTRY_SIZE;
        list->entries[i] = (aborted_entry){weir_get_i64(entry), weir_get_i64(entry + 8)};
    }
    qsort(list->entries, list->count, sizeof(aborted_entry), by_first_offset);
    return WEIR_OK;
}

/* A marker's one record has a version and the marker's kind as its key. Compaction may have removed
 * that record, but only after all of its transaction's. */
static bool is_abort_marker(weir_bytes batch) {
    weir_reader record = weir_reader_of(weir_bytes_after(batch, WEIR_BATCH_HEADER_SIZE));
    read_signed(&record);
    weir_read_u8(&record);
    read_signed(&record);
    read_signed(&record);
    weir_reader key = weir_reader_of(read_field(&record));
    weir_wire_i16(&key);
    return weir_wire_i16(&key) == ABORT_MARKER && !key.bad;
}

static bool has_committed_records(aborted_list *list, weir_bytes batch, int64_t last_offset) {
    while (list->next < list->count && list->entries[list->next].first_offset <= last_offset)
        list->entries[list->open_count++] = list->entries[list->next++];
    uint8_t flags = batch.data[AT_FLAGS];
    int64_t producer = weir_get_i64(batch.data + AT_PRODUCER);
    if (flags & CONTROL) {
        size_t count = list->open_count && is_abort_marker(batch) ? list->open_count : 0;
        while (count--)
            if (list->entries[count].producer == producer)
                list->entries[count] = list->entries[--list->open_count];
        return false;
    }
    for (size_t i = 0; flags & TRANSACTIONAL && i < list->open_count; i++)
        if (list->entries[i].producer == producer) return false;
    return weir_get_u32(batch.data + AT_COUNT) > 0;
}

static const char *find_damage(weir_bytes batch, bool checks_crc) {
    if (batch.size > AT_MAGIC && batch.data[AT_MAGIC] < MAGIC)
        return "it has the format of Kafka before 0.11, which needs -X weir.client=librdkafka";
    if (batch.size < WEIR_BATCH_HEADER_SIZE || batch.data[AT_MAGIC] != MAGIC)
        return "a batch has a malformed header";
    if (checks_crc &&
        weir_get_u32(batch.data + AT_CRC) != weir_crc32c(weir_bytes_after(batch, AT_ATTRIBUTES)))
        return "a batch fails its CRC32C check";
    return NULL;
}

weir_status weir_select_batches(weir_bytes fetched, weir_bytes aborted, bool checks_crc,
                                weir_buf *scratch, uint8_t *kept, weir_batch_selection *selection) {
    aborted_list list;
    WEIR_TRY(sort_aborted(aborted, scratch, &list));
    for (weir_reader from = weir_reader_of(fetched); from.left >= AT_LEADER_EPOCH;) {
        size_t size = size_of_batch(from.at);
        if (size > selection->largest_size) selection->largest_size = size;
        if (size > from.left) break;
        weir_bytes batch = weir_read_bytes(&from, size);
        selection->damage = find_damage(batch, checks_crc);
        if (selection->damage) break;
        /* The header keeps the last offset even when compaction has removed that record. */
        int64_t last_offset = wrapping_add(weir_get_i64(batch.data + AT_BASE_OFFSET),
                                           weir_get_u32(batch.data + AT_LAST_DELTA));
        bool is_wanted = has_committed_records(&list, batch, last_offset);
        if (last_offset < selection->next_offset) continue;
        selection->next_offset = wrapping_add(last_offset, 1);
        selection->leader_epoch = (int32_t)weir_get_u32(batch.data + AT_LEADER_EPOCH);
        if (!is_wanted) continue;
        memcpy(kept + selection->kept_size, batch.data, size);
        selection->kept_size += size;
    }
    return WEIR_OK;
}

/* ---- Reading ---- */

weir_status weir_unpack_batch(weir_reader *kept, weir_compressor *compressor, size_t limit,
                              weir_buf *out) {
    weir_bytes batch = weir_read_bytes(kept, size_of_batch(kept->at));
    assert(batch.size >= WEIR_BATCH_HEADER_SIZE);
    size_t start = out->size;
    WEIR_TRY(weir_buf_add(out, weir_bytes_of(batch.data, WEIR_BATCH_HEADER_SIZE)));
    WEIR_TRY(weir_decompress(compressor, batch.data[AT_FLAGS] & COMPRESSION_BITS,
                             weir_bytes_after(batch, WEIR_BATCH_HEADER_SIZE), limit, out));
    weir_put_u32(out->own + start + AT_LENGTH, (uint32_t)(out->size - start - AT_LEADER_EPOCH));
    return WEIR_OK;
}

static void enter_batch(weir_record_cursor *cursor) {
    weir_bytes batch = weir_read_bytes(&cursor->batches, size_of_batch(cursor->batches.at));
    cursor->records = weir_reader_of(weir_bytes_after(batch, WEIR_BATCH_HEADER_SIZE));
    cursor->left = weir_get_u32(batch.data + AT_COUNT);
    cursor->base_offset = weir_get_i64(batch.data + AT_BASE_OFFSET);
    cursor->has_append_time = batch.data[AT_FLAGS] & APPEND_TIME;
    cursor->base_ms =
        weir_get_i64(batch.data + (cursor->has_append_time ? AT_LATEST_TIME : AT_FIRST_TIME));
    assert(cursor->left > 0); /* empty batches are not kept */
}

/* Returns false if they are malformed, or if anything follows them. */
static bool pack_headers(weir_reader record, int64_t count, weir_buf *out) {
    for (; count > 0; count--) {
        weir_bytes name = read_field(&record);
        weir_bytes value = read_field(&record);
        if (record.bad || !name.data) return false;
        weir_headers_append(out, &name, &value);
    }
    return count == 0 && record.left == 0;
}

/* The buffer may move as it grows, so until now the messages have only their headers' sizes. */
static void point_at_headers(const weir_record_run *run) {
    const uint8_t *at = run->headers->data;
    for (size_t i = 0; i < run->count; i++) {
        weir_bytes *headers = &run->messages[i].headers;
        if (headers->size > 0) headers->data = at;
        at += headers->size;
    }
}

weir_status weir_read_records(weir_record_cursor *cursor, weir_record_run *run) {
    weir_buf_reset(run->headers);
    size_t count = 0;
    for (size_t bytes = 0; count < run->most_count && bytes < run->most_bytes;) {
        if (WEIR_RARE(cursor->left == 0)) {
            if (cursor->batches.left == 0) break;
            enter_batch(cursor);
        }
        weir_reader record = weir_reader_of(read_field(&cursor->records));
        size_t size = record.left;
        weir_read_u8(&record);
        int64_t time = read_signed(&record);
        int64_t offset = wrapping_add(cursor->base_offset, read_signed(&record));
        weir_bytes key = read_field(&record);
        weir_bytes value = read_field(&record);
        int64_t header_count = read_signed(&record);
        if (WEIR_RARE(record.bad || (--cursor->left == 0 && cursor->records.left)))
            return WEIR_CORRUPT;
        if (WEIR_RARE(offset < run->from_offset)) continue;
        size_t headers_before = run->headers->size;
        if ((header_count || record.left) && !pack_headers(record, header_count, run->headers))
            return WEIR_CORRUPT;
        run->messages[count++] = (weir_message){
            .topic = run->topic,
            .key = key,
            .value = value,
            .headers = {NULL, run->headers->size - headers_before},
            .timestamp_ms = wrapping_add(cursor->base_ms, cursor->has_append_time ? 0 : time),
            .offset = offset,
            .partition = run->partition};
        bytes += size;
    }
    run->count = count;
    if (run->headers->status != WEIR_OK) return WEIR_NO_MEMORY;
    if (run->headers->size > 0) point_at_headers(run);
    return WEIR_OK;
}
