#include "worker/global_rejects.h"

#include "task/notes.h"
#include "task/slot_internal.h"

enum { COPIES_AT_ONCE = 256 };

static weir_bytes key_of(int64_t number, uint8_t room[8]) {
    weir_put_i64(room, number);
    return weir_bytes_of(room, 8);
}

static weir_status keep(void *self, const weir_message *messages, size_t count,
                        weir_error **error) {
    static const weir_state_spec spec = {"weir.rejects", {{.scratch = true}}, 1};
    (void)error;
    weir_global_rejects *rejects = self;
    weir_buf *packed = &rejects->packed;
    if (count && !rejects->kept) WEIR_TRY(weir_state_open(rejects->pool, &spec, 0, &rejects->kept));
    for (size_t i = 0; i < count; i++, rejects->count++) {
        uint8_t room[8];
        weir_buf_reset(packed);
        weir_buf_add_sized(packed, messages[i].key);
        weir_buf_add_sized(packed, messages[i].headers);
        weir_buf_add_sized(packed, messages[i].value);
        WEIR_TRY(packed->status);
        WEIR_TRY(weir_kv_put(weir_state_part(rejects->kept, 0), key_of(rejects->count, room),
                             weir_buf_bytes(packed), WEIR_NULL));
    }
    return WEIR_OK;
}

weir_outlet weir_global_rejects_open(weir_global_rejects *rejects, weir_kv_pool *pool,
                                     weir_heap *heap) {
    *rejects = (weir_global_rejects){.pool = pool, .packed = weir_buf_on(heap)};
    return (weir_outlet){.self = rejects, .send = keep};
}

void weir_global_rejects_close(weir_global_rejects *rejects) {
    weir_state_close(rejects->kept);
    weir_buf_release(&rejects->packed);
    *rejects = (weir_global_rejects){0};
}

static weir_bytes header(weir_bytes headers, const char *wanted) {
    weir_bytes name;
    weir_bytes value;
    while (weir_headers_next(&headers, &name, &value))
        if (weir_bytes_equal(name, weir_bytes_text(wanted))) return value;
    return WEIR_EMPTY;
}

static int64_t offset_of(weir_bytes headers) {
    weir_bytes digits = header(headers, "weir.offset");
    int64_t offset = 0;
    for (size_t i = 0; i < digits.size; i++) offset = offset * 10 + (digits.data[i] - '0');
    return offset;
}

/* A step rejects the records of one partition in their order, so one offset says which are done. */
static weir_status copy_if_new(weir_global_rejects *rejects, weir_slot *slot,
                               const weir_message *message, int64_t *copied, weir_error **error) {
    weir_buf *name = &rejects->packed;
    weir_buf_reset(name);
    weir_buf_add_sized(name, header(message->headers, "weir.step"));
    weir_buf_add_sized(name, header(message->headers, "weir.topic"));
    weir_buf_add_sized(name, header(message->headers, "weir.partition"));
    WEIR_TRY(name->status);
    int64_t offset = offset_of(message->headers);
    int64_t last = -1;
    WEIR_TRY(weir_note_get(slot, WEIR_NOTE_COPIED_REJECTS, weir_buf_bytes(name), &last, 1));
    if (offset <= last) return WEIR_OK;
    ++*copied;
    WEIR_TRY(weir_note_put(slot, WEIR_NOTE_COPIED_REJECTS, weir_buf_bytes(name), &offset, 1));
    return weir_outbox_add(&slot->outbox, message, error);
}

weir_status weir_global_rejects_copy(weir_global_rejects *rejects, weir_slot *slot,
                                     weir_reject_cursor *cursor, int64_t wall_ms,
                                     weir_error **error) {
    int64_t end = weir_min(rejects->count, cursor->next + COPIES_AT_ONCE);
    /* A slot with changes is not settled, so a run does not end before the last is copied. */
    slot->changed |= cursor->next < end;
    for (; cursor->next < end && !weir_kv_pool_is_pressed(rejects->pool); cursor->next++) {
        uint8_t room[8];
        weir_bytes packed;
        WEIR_TRY(
            weir_kv_get(weir_state_part(rejects->kept, 0), key_of(cursor->next, room), &packed));
        weir_reader reader = weir_reader_of(packed);
        weir_message message = {.topic = slot->setup.layout->rejects, .timestamp_ms = wall_ms};
        message.key = weir_read_sized(&reader);
        message.headers = weir_read_sized(&reader);
        message.value = weir_read_sized(&reader);
        if (reader.bad) return WEIR_CORRUPT;
        WEIR_TRY(copy_if_new(rejects, slot, &message, &cursor->copied, error));
    }
    return WEIR_OK;
}
