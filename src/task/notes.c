#include "task/notes.h"

#include "task/slot_internal.h"

#include <assert.h>

enum { MOST_NUMBERS = 4 };

/* No other key starts with two zero bytes. The key is lent from the slot's scratch buffer. */
static weir_status look_up(weir_slot *slot, weir_note_kind kind, weir_bytes name, weir_bytes *key,
                           weir_bytes *stored) {
    weir_buf *bytes = &slot->scratch;
    weir_buf_reset(bytes);
    weir_buf_add_u8(bytes, 0);
    weir_buf_add_u8(bytes, 0);
    weir_buf_add_u8(bytes, (uint8_t)kind);
    WEIR_TRY(weir_buf_add(bytes, name));
    *key = weir_buf_bytes(bytes);
    return weir_kv_get(weir_state_part(slot->progress, 0), *key, stored);
}

weir_status weir_note_get(weir_slot *slot, weir_note_kind kind, weir_bytes name, int64_t *numbers,
                          size_t count) {
    weir_bytes key;
    weir_bytes stored;
    WEIR_TRY(look_up(slot, kind, name, &key, &stored));
    weir_reader reader = weir_reader_of(stored);
    for (size_t i = 0; i < count && reader.left; i++)
        numbers[i] = weir_unzigzag(weir_read_varint(&reader));
    return reader.bad ? WEIR_CORRUPT : WEIR_OK;
}

weir_status weir_note_put(weir_slot *slot, weir_note_kind kind, weir_bytes name,
                          const int64_t *numbers, size_t count) {
    assert(count <= MOST_NUMBERS);
    uint8_t room[MOST_NUMBERS * WEIR_VARINT_MAX];
    uint8_t *end = room;
    for (size_t i = 0; i < count; i++) end = weir_put_varint(end, weir_zigzag(numbers[i]));
    weir_bytes value = weir_bytes_of(room, (size_t)(end - room));
    weir_bytes key;
    weir_bytes stored;
    WEIR_TRY(look_up(slot, kind, name, &key, &stored));
    if (weir_bytes_equal(stored, value)) return WEIR_OK;
    return weir_kv_put(weir_state_part(slot->progress, 0), key, value, WEIR_NULL);
}
