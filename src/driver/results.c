#include "driver/results.h"

void weir_results_release(weir_results *results) {
    weir_buf_release(&results->records);
    weir_buf_release(&results->bytes);
}

static void drop_front(weir_buf *buf, size_t size) {
    if (size < buf->size) memmove(buf->own, buf->own + size, buf->size - size);
    buf->size -= size;
}

weir_status weir_results_add(weir_results *results, const weir_message *message, int64_t offset) {
    if (results->lent && results->lent >= weir_results_count(results)) {
        drop_front(&results->records, results->lent * sizeof(weir_record));
        drop_front(&results->bytes, results->lent_bytes);
        results->lent = results->lent_bytes = 0;
    }
    weir_buf_add(&results->bytes, message->key);
    weir_buf_add(&results->bytes, message->value);
    WEIR_TRY(weir_buf_add(&results->bytes, message->headers));
    weir_record *record = (weir_record *)weir_buf_extend(&results->records, sizeof *record);
    if (!record) return results->records.status;
    *record = (weir_record){.struct_size = sizeof *record,
                            .key = message->key,
                            .value = message->value,
                            .headers = message->headers,
                            .timestamp_ms = message->timestamp_ms,
                            .window_start_ms = message->result->window_start_ms,
                            .window_end_ms = message->result->window_end_ms,
                            .topic = message->topic->name,
                            .offset = offset,
                            .partition = message->partition,
                            .flags = message->result->flags & WEIR_RECORD_WINDOWED};
    return WEIR_OK;
}

static void point_at_copy(weir_results *results, weir_bytes *bytes) {
    if (bytes->data) bytes->data = results->bytes.own + results->lent_bytes;
    results->lent_bytes += bytes->size;
}

size_t weir_results_take(weir_results *results, const weir_record **records, size_t capacity) {
    size_t count = 0;
    for (; count < capacity && weir_results_count(results); count++) {
        weir_record *record = (weir_record *)results->records.own + results->lent++;
        point_at_copy(results, &record->key);
        point_at_copy(results, &record->value);
        point_at_copy(results, &record->headers);
        records[count] = record;
    }
    return count;
}
