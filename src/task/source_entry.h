/* The form in which a source's decoded record waits in its queue: a fixed head, and then its bytes.
 * Every input record passes through it, so it is made to be quick rather than small. It never
 * outlives the process (Q3 in record_queue.h), and so may hold a pointer and need no checks. */
#ifndef WEIR_TASK_SOURCE_ENTRY_H
#define WEIR_TASK_SOURCE_ENTRY_H
#include "base/buf.h"
#include "operators/source.h"

/* Entries lie end to end, so a head may be at any address. */
typedef struct __attribute__((packed)) weir_source_entry {
    const char *topic;
    int64_t offset;
    int64_t timestamp_ms;
    uint32_t size; /* of all that follows the head */
    uint32_t key_size;
    uint32_t value_size;
    int32_t partition;
    uint16_t marks;
} weir_source_entry;

/* The marks. A "tail" follows the key and the value, and has the fields that most records lack. */
enum {
    WEIR_ENTRY_HAS_KEY = 1,
    WEIR_ENTRY_HAS_VALUE = 2,
    WEIR_ENTRY_LOADED_FIRST = 4,
    WEIR_ENTRY_RETIMED = 8,      /* the tail starts with `written_ms` */
    WEIR_ENTRY_REJECTED = 16,    /* then come the reason and the detail */
    WEIR_ENTRY_WINDOWED = 32,    /* then the window's bounds */
    WEIR_ENTRY_HAS_HEADERS = 64, /* and the rest is the headers */
    WEIR_ENTRY_WARNED = 128,
    WEIR_ENTRY_FROM_CALLBACK = 256,
    WEIR_ENTRY_STRAY = 512
};

static inline weir_status weir_source_entry_add(weir_buf *out, const weir_arrival *arrival,
                                                bool is_loaded_first) {
    enum { MOST_NUMBER_BYTES = 3 * 8 + 1 + WEIR_VARINT_MAX };
    const weir_record *record = &arrival->record;
    bool is_rejected = arrival->reason >= 0;
    weir_bytes key = record->key;
    weir_bytes value = record->value;
    weir_bytes detail =
        is_rejected ? weir_bytes_of(arrival->detail, strlen(arrival->detail) + 1) : WEIR_NULL;
    size_t most = key.size + value.size + record->headers.size + detail.size + MOST_NUMBER_BYTES;
    if (WEIR_RARE(most > UINT32_MAX)) return WEIR_NO_MEMORY;
    weir_source_entry *head = (void *)weir_buf_reserve(out, sizeof *head + most);
    if (!head) return out->status;
    uint8_t *start = (uint8_t *)(head + 1);
    weir_copy_bytes(start, key.data, key.size);
    weir_copy_bytes(start + key.size, value.data, value.size);
    uint8_t *at = start + key.size + value.size;
    int marks = (key.data ? WEIR_ENTRY_HAS_KEY : 0) | (value.data ? WEIR_ENTRY_HAS_VALUE : 0) |
                is_loaded_first * WEIR_ENTRY_LOADED_FIRST | arrival->warned * WEIR_ENTRY_WARNED |
                arrival->from_callback * WEIR_ENTRY_FROM_CALLBACK |
                arrival->is_stray * WEIR_ENTRY_STRAY;
    if (arrival->written_ms != record->timestamp_ms) {
        marks |= WEIR_ENTRY_RETIMED;
        weir_put_i64(at, arrival->written_ms);
        at += 8;
    }
    if (WEIR_RARE(is_rejected)) {
        marks |= WEIR_ENTRY_REJECTED;
        *at = (uint8_t)arrival->reason;
        at = weir_put_sized(at + 1, detail);
    }
    if (WEIR_RARE(record->flags & WEIR_RECORD_WINDOWED)) {
        marks |= WEIR_ENTRY_WINDOWED;
        weir_put_i64(at, record->window_start_ms);
        weir_put_i64(at + 8, record->window_end_ms);
        at += 16;
    }
    if (record->headers.size) {
        marks |= WEIR_ENTRY_HAS_HEADERS;
        weir_copy_bytes(at, record->headers.data, record->headers.size);
        at += record->headers.size;
    }
    head->topic = record->topic;
    head->offset = record->offset;
    head->timestamp_ms = record->timestamp_ms;
    head->size = (uint32_t)(at - start);
    head->key_size = (uint32_t)key.size;
    head->value_size = (uint32_t)value.size;
    head->partition = record->partition;
    head->marks = (uint16_t)marks;
    weir_buf_wrote(out, at);
    return WEIR_OK;
}

/* Moves the reader past an entry, and lends its key. */
static inline weir_bytes weir_source_entry_skip(weir_reader *reader) {
    const weir_source_entry *head = (const void *)reader->at;
    reader->at += sizeof *head + head->size;
    reader->left -= sizeof *head + head->size;
    return head->marks & WEIR_ENTRY_HAS_KEY ? weir_bytes_of(head + 1, head->key_size) : WEIR_NULL;
}

/* The arrival borrows from the entry. Returns whether its table is loaded first. */
static inline bool weir_source_entry_read(weir_reader *reader, weir_arrival *arrival) {
    const weir_source_entry *head = (const void *)reader->at;
    const uint8_t *value = (const uint8_t *)(head + 1) + head->key_size;
    int marks = head->marks;
    weir_record *record = &arrival->record;
    *record = (weir_record){
        .struct_size = sizeof *record,
        .key = weir_source_entry_skip(reader),
        .value = marks & WEIR_ENTRY_HAS_VALUE ? weir_bytes_of(value, head->value_size) : WEIR_NULL,
        .timestamp_ms = head->timestamp_ms,
        .topic = head->topic,
        .offset = head->offset,
        .partition = head->partition};
    arrival->written_ms = head->timestamp_ms;
    arrival->reason = -1;
    arrival->warned = marks & WEIR_ENTRY_WARNED;
    arrival->from_callback = marks & WEIR_ENTRY_FROM_CALLBACK;
    arrival->is_stray = marks & WEIR_ENTRY_STRAY;

    weir_reader tail = weir_reader_of(weir_bytes_between(value + head->value_size, reader->at));
    if (marks & WEIR_ENTRY_RETIMED) arrival->written_ms = weir_read_i64(&tail);
    if (WEIR_RARE(marks & WEIR_ENTRY_REJECTED)) {
        arrival->reason = weir_read_u8(&tail);
        arrival->detail = (const char *)weir_read_sized(&tail).data;
    }
    if (WEIR_RARE(marks & WEIR_ENTRY_WINDOWED)) {
        record->flags = WEIR_RECORD_WINDOWED;
        record->window_start_ms = weir_read_i64(&tail);
        record->window_end_ms = weir_read_i64(&tail);
    }
    if (marks & WEIR_ENTRY_HAS_HEADERS) record->headers = weir_bytes_of(tail.at, tail.left);
    return marks & WEIR_ENTRY_LOADED_FIRST;
}
#endif
