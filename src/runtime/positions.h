/* A slot's own record of how far it has read each input. It commits with the group's offsets, and
 * stands in for those that Kafka has lost, because they were deleted or have expired. */
#ifndef WEIR_RUNTIME_POSITIONS_H
#define WEIR_RUNTIME_POSITIONS_H
#include "runtime/slot.h"

/* A record that was read. Deleting a topic deletes its offsets too, and where the client cannot
 * tell a topic's id, finding this record again shows that it is still the same topic. */
typedef struct weir_landmark {
    int64_t end_offset; /* one past the record; 0 if there is no landmark */
    int64_t hash;
} weir_landmark;

weir_landmark weir_landmark_of(const weir_message *message);

typedef struct weir_stored_position {
    int64_t offset; /* -1 if the slot has never committed one for this input */
    weir_landmark landmark;
    bool predates_landmarks;
} weir_stored_position;

/* `message` is the last that was fetched for the input. */
void weir_slot_note_landmark(weir_slot *slot, size_t input, const weir_message *message);
weir_status weir_slot_save_positions(weir_slot *slot);
/* For a slot that is restored, and need not have started. */
weir_status weir_slot_stored_position(weir_slot *slot, size_t input, weir_stored_position *stored);
#endif
