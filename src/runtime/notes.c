#include "runtime/notes.h"

#include "runtime/changelog_age.h"
#include "runtime/slot_parts.h"
#include "runtime/tombstones.h"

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

/* The slot has given each of its tasks the time of the commit. */
static int64_t wall_time(const weir_slot *slot) {
    int64_t wall_ms = 0;
    for (int32_t stage = 0; stage < slot->setup.layout->graph->stage_count; stage++)
        wall_ms = weir_max(wall_ms, slot->tasks[stage].context.wall_ms);
    return wall_ms;
}

weir_status weir_slot_save_notes(weir_slot *slot) {
    WEIR_TRY(weir_slot_save_positions(slot));
    WEIR_TRY(weir_slot_note_caught_up(slot));
    return weir_slot_note_first_changes(slot, wall_time(slot));
}
