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

/* Nearly all the numbers in a record take one byte or two. */
static inline size_t varint_size(uint64_t number) {
    if (number < 0x80) return 1;
    if (number < 0x4000) return 2;
    return (size_t)(70 - __builtin_clzll(number)) / 7;
}

/* A field's length is zigzag-encoded, with -1 for null. */
static inline uint64_t encoded_length(weir_bytes field) {
    return field.data ? (uint64_t)field.size << 1 : 1;
}

static inline size_t field_size(weir_bytes field) {
    return varint_size(encoded_length(field)) + field.size;
}

static inline uint8_t *put_field(uint8_t *at, weir_bytes field) {
    at = weir_put_varint(at, encoded_length(field));
    if (field.data) weir_copy_bytes(at, field.data, field.size);
    return at + field.size;
}

/* What packed headers take in a record, with their count. */
static size_t headers_size(weir_bytes headers, uint64_t *count) {
    size_t size = 0;
    for (weir_bytes name, value; weir_headers_next(&headers, &name, &value); ++*count)
        size += field_size(name) + field_size(value);
    return size + varint_size(*count << 1);
}

static uint8_t *put_headers(uint8_t *at, weir_bytes headers) {
    for (weir_bytes name, value; weir_headers_next(&headers, &name, &value);)
        at = put_field(put_field(at, name), value);
    return at;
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
    const weir_bytes key = message->key;
    const weir_bytes value = message->value;
    uint64_t header_count = 0;
    size_t size =
        1 + varint_size(time) + varint_size(place) + field_size(key) + field_size(value) +
        (WEIR_RARE(message->headers.size) ? headers_size(message->headers, &header_count) : 1);

    size_t skipped = builder->count ? 0 : WEIR_BATCH_HEADER_SIZE;
    uint8_t *at = weir_buf_reserve(&builder->bytes, skipped + WEIR_VARINT_MAX + size);
    if (!at) return WEIR_NO_MEMORY;
    at = weir_put_varint(at + skipped, (uint64_t)size << 1);
    *at++ = 0; /* a record's attributes are unused */
    at = weir_put_varint(weir_put_varint(at, time), place);
    at = put_field(put_field(at, key), value);
    at = weir_put_varint(at, header_count << 1);
    if (WEIR_RARE(header_count)) at = put_headers(at, message->headers);
    weir_buf_wrote(&builder->bytes, at);
    builder->count++;
    return WEIR_OK;
}

weir_status weir_batch_builder_close(weir_batch_builder *builder, weir_compressor *compressor,
                                     weir_compression kind, weir_buf *scratch) {
    assert(builder->count > 0);
    uint8_t *batch = builder->bytes.own;
    if (kind != WEIR_COMPRESSION_NONE) {
        weir_bytes plain =
            weir_bytes_after(weir_buf_bytes(&builder->bytes), WEIR_BATCH_HEADER_SIZE);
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

static int64_t read_signed(weir_reader *from) {
    return weir_unzigzag(weir_read_varint(from));
}

static weir_bytes read_field(weir_reader *from) {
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
    weir_bytes batch = {kept->at, size_of_batch(kept->at)};
    assert(batch.size >= WEIR_BATCH_HEADER_SIZE && batch.size <= kept->left);
    size_t start = out->size;
    WEIR_TRY(weir_buf_add(out, weir_bytes_of(batch.data, WEIR_BATCH_HEADER_SIZE)));
    weir_status status =
        weir_decompress(compressor, batch.data[AT_FLAGS] & COMPRESSION_BITS,
                        weir_bytes_after(batch, WEIR_BATCH_HEADER_SIZE), limit, out);
    if (status != WEIR_OK) {
        out->size = start;
        return status;
    }
    weir_read_bytes(kept, batch.size);
    weir_put_u32(out->own + start + AT_LENGTH, (uint32_t)(out->size - start - AT_LEADER_EPOCH));
    return WEIR_OK;
}

static void enter_batch(weir_record_cursor *cursor) {
    weir_bytes batch = weir_read_bytes(&cursor->batches, size_of_batch(cursor->batches.at));
    cursor->records = weir_bytes_after(batch, WEIR_BATCH_HEADER_SIZE);
    cursor->left = weir_get_u32(batch.data + AT_COUNT);
    cursor->base_offset = weir_get_i64(batch.data + AT_BASE_OFFSET);
    cursor->has_append_time = batch.data[AT_FLAGS] & APPEND_TIME;
    cursor->base_ms =
        weir_get_i64(batch.data + (cursor->has_append_time ? AT_LATEST_TIME : AT_FIRST_TIME));
    assert(cursor->left > 0); /* empty batches are not kept */
}

/* Returns false if they are malformed, or if anything follows them. */
static bool pack_headers(weir_reader record, weir_buf *out, weir_message *message) {
    size_t start = out->size;
    int64_t count = read_signed(&record);
    for (; count > 0; count--) {
        weir_bytes name = read_field(&record);
        weir_bytes value = read_field(&record);
        if (record.bad || !name.data) return false;
        weir_headers_append(out, &name, &value);
    }
    message->headers.size = out->size - start;
    return count == 0 && record.left == 0 && !record.bad;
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

/* The next three functions run for every record, so they use bare pointers where others use a
 * weir_reader. They return false for what is malformed. */

/* In a record, at least one more byte follows each number that this is used for. */
static inline bool take_number(const uint8_t **at, const uint8_t *end, uint64_t *number) {
    const uint8_t *bytes = *at;
    if (WEIR_RARE(end - bytes < 2)) return false;
    if (bytes[0] < 0x80) {
        *number = bytes[0];
        *at = bytes + 1;
    } else if (bytes[1] < 0x80) {
        *number = bytes[0] - 0x80U + ((unsigned)bytes[1] << 7);
        *at = bytes + 2;
    } else {
        weir_reader from = weir_reader_of(weir_bytes_between(bytes, end));
        *number = weir_read_varint(&from);
        *at = from.at;
        return !from.bad;
    }
    return true;
}

static inline bool take_field(const uint8_t **at, const uint8_t *end, weir_bytes *field) {
    uint64_t length = 0;
    if (!take_number(at, end, &length)) return false;
    *field = length & 1 ? WEIR_NULL : weir_bytes_of(*at, length >> 1);
    if (WEIR_RARE(field->size > (size_t)(end - *at))) return false;
    *at += field->size;
    return true;
}

/* Takes the record's timestamp, offset, key and value, and leaves only its headers in `record`. */
static inline bool take_record(const weir_record_cursor *cursor, weir_bytes *record,
                               weir_message *message) {
    if (WEIR_RARE(record->size == 0)) return false;
    const uint8_t *at = record->data + 1;
    const uint8_t *end = record->data + record->size;
    uint64_t time = 0;
    uint64_t place = 0;
    if (WEIR_RARE(!take_number(&at, end, &time) || !take_number(&at, end, &place) ||
                  !take_field(&at, end, &message->key) || !take_field(&at, end, &message->value)))
        return false;
    message->timestamp_ms =
        wrapping_add(cursor->base_ms, cursor->has_append_time ? 0 : weir_unzigzag(time));
    message->offset = wrapping_add(cursor->base_offset, weir_unzigzag(place));
    *record = weir_bytes_between(at, end);
    return true;
}

/* Reads on until the present batch ends or the run is full, or else stops before a malformed record
 * and returns false. `room` is the bytes that the run may still take. */
static bool read_batch(weir_record_cursor *restrict cursor, weir_record_run *restrict run,
                       size_t *room) {
    const uint8_t *at = cursor->records.data;
    const uint8_t *end = at + cursor->records.size;
    weir_message *message = run->messages + run->count;
    const weir_message *last = run->messages + run->most_count - 1;
    uint32_t left = cursor->left;
    size_t bytes = 0;
    bool is_sound = true;
    for (const size_t most_bytes = *room; left && message <= last && bytes < most_bytes; left--) {
        const uint8_t *next = at;
        weir_bytes rest;
        *message = (weir_message){.topic = run->topic, .partition = run->partition};
        is_sound = take_field(&next, end, &rest) && (left > 1 || next == end) &&
                   take_record(cursor, &rest, message);
        if (WEIR_RARE(!is_sound)) break;
        if (message->offset >= run->from_offset) {
            if (WEIR_RARE(rest.size != 1 || rest.data[0] != 0))
                is_sound = pack_headers(weir_reader_of(rest), run->headers, message);
            if (WEIR_RARE(!is_sound)) break;
            bytes += (size_t)(next - at);
            message++;
        }
        at = next;
    }
    cursor->records = weir_bytes_between(at, end);
    cursor->left = left;
    run->count = (size_t)(message - run->messages);
    *room -= bytes < *room ? bytes : *room;
    return is_sound;
}

weir_status weir_read_records(weir_record_cursor *cursor, weir_record_run *run) {
    weir_buf_reset(run->headers);
    run->count = 0;
    bool is_sound = true;
    for (size_t room = run->most_bytes;
         is_sound && room && run->count < run->most_count && !weir_record_cursor_is_done(cursor);) {
        if (cursor->left == 0) enter_batch(cursor);
        is_sound = read_batch(cursor, run, &room);
    }
    if (run->headers->status != WEIR_OK) return WEIR_NO_MEMORY;
    if (run->headers->size > 0) point_at_headers(run);
    return is_sound || run->count ? WEIR_OK : WEIR_CORRUPT;
}
