/* A slot keeps its own copy of the offsets that it commits, in its progress store. If the group's
 * offsets are deleted or expire, the slot carries on from this copy, and repeats or skips nothing.
 */
#ifndef WEIR_TASK_STORED_OFFSETS_H
#define WEIR_TASK_STORED_OFFSETS_H
#include "task/slot.h"

/* A landmark identifies the last record that was fetched. Deleting a topic deletes the group's
 * offsets in it too, and the stored ones must then not be used. If the client is too old to tell a
 * topic's id, finding this record again shows that the topic is still the same. */
typedef struct weir_landmark {
    int64_t end_offset; /* one past the record; 0 if there is no landmark */
    int64_t hash;
} weir_landmark;

weir_landmark weir_landmark_of(const weir_message *message);

typedef struct weir_stored_offset {
    int64_t offset; /* -1 if the slot has never committed one for this input */
    weir_landmark landmark;
    bool predates_landmarks;
} weir_stored_offset;

/* `message` is the last that was fetched for the input. */
void weir_slot_note_landmark(weir_slot *slot, size_t index, const weir_message *message);
weir_status weir_slot_save_offsets(weir_slot *slot);
/* For a slot that is restored, and need not have started. */
weir_status weir_slot_stored_offset(weir_slot *slot, size_t index, weir_stored_offset *stored);
#endif
