#include "driver/output_queue.h"

void weir_output_queue_release(weir_output_queue *queue) {
    weir_buf_release(&queue->records);
    weir_buf_release(&queue->bytes);
}

static void drop_front(weir_buf *buf, size_t size) {
    if (size < buf->size) memmove(buf->own, buf->own + size, buf->size - size);
    buf->size -= size;
}

weir_status weir_output_queue_add(weir_output_queue *queue, const weir_message *message,
                                  int64_t offset) {
    if (queue->lent && queue->lent >= weir_output_queue_count(queue)) {
        drop_front(&queue->records, queue->lent * sizeof(weir_record));
        drop_front(&queue->bytes, queue->lent_bytes);
        queue->lent = queue->lent_bytes = 0;
    }
    weir_buf_add(&queue->bytes, message->key);
    weir_buf_add(&queue->bytes, message->value);
    WEIR_TRY(weir_buf_add(&queue->bytes, message->headers));
    weir_record *record = (weir_record *)weir_buf_extend(&queue->records, sizeof *record);
    if (!record) return queue->records.status;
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

static void point_at_copy(weir_output_queue *queue, weir_bytes *bytes) {
    if (bytes->data) bytes->data = queue->bytes.own + queue->lent_bytes;
    queue->lent_bytes += bytes->size;
}

size_t weir_output_queue_take(weir_output_queue *queue, const weir_record **records,
                              size_t capacity) {
    size_t count = 0;
    for (; count < capacity && weir_output_queue_count(queue); count++) {
        weir_record *record = (weir_record *)queue->records.own + queue->lent++;
        point_at_copy(queue, &record->key);
        point_at_copy(queue, &record->value);
        point_at_copy(queue, &record->headers);
        records[count] = record;
    }
    return count;
}
