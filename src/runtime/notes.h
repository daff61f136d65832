/* Notes: the entries of a slot's progress state that belong to no step. Each is a few numbers under
 * a kind and a name, and commits with the slot's work. They can be read before the slot starts. */
#ifndef WEIR_RUNTIME_NOTES_H
#define WEIR_RUNTIME_NOTES_H
#include "runtime/slot.h"

/* The numbers are stored. docs/architecture.md says what each kind holds. */
typedef enum weir_note_kind {
    WEIR_NOTE_POSITION,
    WEIR_NOTE_COPIED_REJECTS,
    WEIR_NOTE_CAUGHT_UP,
    WEIR_NOTE_FIRST_CHANGE
} weir_note_kind;

/* Brings the notes up to date for a commit that is being prepared. */
weir_status weir_slot_save_notes(weir_slot *slot);

/* Numbers that are not stored stay as they are. */
weir_status weir_note_get(weir_slot *slot, weir_note_kind kind, weir_bytes name, int64_t *numbers,
                          size_t count);
/* Writes nothing if the note has these numbers already. */
weir_status weir_note_put(weir_slot *slot, weir_note_kind kind, weir_bytes name,
                          const int64_t *numbers, size_t count);
#endif
