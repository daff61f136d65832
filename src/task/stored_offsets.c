#include "task/stored_offsets.h"

#include "base/hash.h"
#include "task/notes.h"
#include "task/slot_internal.h"

enum { OFFSET, LANDMARK_END, LANDMARK_HASH, FIELD_COUNT };
enum { HASHED_BYTES = 256 }; /* of a key or a value, so that large records cost no more */

static uint64_t hash_start(weir_bytes bytes, uint64_t seed) {
    seed += bytes.size;
    if (bytes.size > HASHED_BYTES) bytes.size = HASHED_BYTES;
    return weir_hash(bytes.data ? bytes : WEIR_EMPTY, seed);
}

weir_landmark weir_landmark_of(const weir_message *message) {
    uint64_t hash = hash_start(message->key, (uint64_t)message->timestamp_ms);
    return (weir_landmark){message->offset + 1, (int64_t)hash_start(message->value, hash)};
}

void weir_slot_note_landmark(weir_slot *slot, size_t index, const weir_message *message) {
    slot->inputs[index].landmark = weir_landmark_of(message);
}

weir_status weir_slot_save_offsets(weir_slot *slot) {
    for (size_t i = 0; i < slot->input_count; i++) {
        const weir_input_partition *input = &slot->inputs[i];
        weir_bytes topic = weir_bytes_text(input->topic->name);
        int64_t fields[FIELD_COUNT] = {0, input->landmark.end_offset, input->landmark.hash};
        if (!input->landmark.end_offset)
            WEIR_TRY(weir_note_get(slot, WEIR_NOTE_OFFSET, topic, fields, FIELD_COUNT));
        fields[OFFSET] = weir_input_partition_cursor(input);
        WEIR_TRY(weir_note_put(slot, WEIR_NOTE_OFFSET, topic, fields, FIELD_COUNT));
    }
    return WEIR_OK;
}

/* Release 0.1 wrote no notes, but a source step's entry has its offset in each topic. After its
 * version and six other lists come those that start with the hash of a topic and that offset. */
static int64_t offset_in_step_entry(weir_bytes entry, const char *topic) {
    enum { OTHER_LISTS = 6 };
    weir_reader reader = weir_reader_of(entry);
    if (weir_read_u8(&reader) != 1) return -1;
    for (int list = 0; reader.left && !reader.bad; list++) {
        int64_t first[2] = {0};
        for (uint64_t i = 0, count = weir_read_varint(&reader); i < count && !reader.bad; i++) {
            int64_t number = weir_unzigzag(weir_read_varint(&reader));
            if (i < WEIR_COUNT(first)) first[i] = number;
        }
        if (list >= OTHER_LISTS && first[0] == (uint32_t)weir_hash(weir_bytes_text(topic), 0))
            return first[1];
    }
    return -1;
}

/* The step may have been renamed since, so every entry is tried. */
static weir_status offset_of_release_0_1(weir_slot *slot, const char *topic, int64_t *offset) {
    weir_kv *entries = weir_state_part(slot->progress, 0);
    weir_entry entry = {WEIR_NULL, WEIR_NULL};
    for (;;) {
        WEIR_TRY(weir_kv_seek(entries, WEIR_AFTER, entry.key, WEIR_EMPTY, &entry));
        if (!entry.key.data) return WEIR_OK;
        if (entry.key.size && entry.key.data[0])
            *offset = weir_max(*offset, offset_in_step_entry(entry.value, topic));
    }
}

weir_status weir_slot_stored_offset(weir_slot *slot, size_t index, weir_stored_offset *stored) {
    const char *topic = slot->input_specs[index].topic->name;
    int64_t fields[FIELD_COUNT] = {[OFFSET] = -1};
    WEIR_TRY(weir_note_get(slot, WEIR_NOTE_OFFSET, weir_bytes_text(topic), fields, FIELD_COUNT));
    *stored = (weir_stored_offset){.offset = fields[OFFSET],
                                   .landmark = {fields[LANDMARK_END], fields[LANDMARK_HASH]},
                                   .predates_landmarks = fields[OFFSET] < 0};
    return stored->offset < 0 ? offset_of_release_0_1(slot, topic, &stored->offset) : WEIR_OK;
}
