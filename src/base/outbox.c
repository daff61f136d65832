#include "base/outbox.h"

enum { BATCH_BYTES = 32 << 10 };

weir_status weir_outbox_flush(weir_outbox *outbox, weir_error **error) {
    size_t count = outbox->count;
    outbox->count = 0;
    weir_buf_reset(&outbox->bytes);
    return count ? outbox->outlet.send(outbox->outlet.self, outbox->messages, count, error)
                 : WEIR_OK;
}

static uint8_t *keep(uint8_t *at, weir_bytes *bytes) {
    if (!bytes->data) return at;
    bytes->data = memcpy(at, bytes->data, bytes->size);
    return at + bytes->size;
}

weir_status weir_outbox_add(weir_outbox *outbox, const weir_message *message, weir_error **error) {
    size_t size = message->key.size + message->value.size + message->headers.size;
    if (outbox->count == WEIR_OUTBOX_MESSAGES || outbox->bytes.size + size >= BATCH_BYTES)
        WEIR_TRY(weir_outbox_flush(outbox, error));
    if (outbox->outlet.is_unbatched || size >= BATCH_BYTES)
        return outbox->outlet.send(outbox->outlet.self, message, 1, error);
    uint8_t *at = weir_buf_reserve(&outbox->bytes, outbox->count ? size : BATCH_BYTES);
    if (!at) return outbox->bytes.status;
    weir_message *kept = &outbox->messages[outbox->count++];
    *kept = *message;
    kept->result = NULL;
    at = keep(keep(keep(at, &kept->key), &kept->value), &kept->headers);
    weir_buf_wrote(&outbox->bytes, at);
    return WEIR_OK;
}
