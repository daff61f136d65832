/* A note is an entry of a slot's progress store that belongs to no step. It is a few numbers under
 * a kind and a name. Notes commit with the slot's work, and can be read before the slot starts. */
#ifndef WEIR_TASK_NOTES_H
#define WEIR_TASK_NOTES_H
#include "task/slot.h"

/* The numbers are stored. docs/stored-formats.md says what each kind holds. */
typedef enum weir_note_kind {
    WEIR_NOTE_OFFSET,
    WEIR_NOTE_COPIED_REJECTS,
    WEIR_NOTE_CAUGHT_UP,
    WEIR_NOTE_FIRST_CHANGE
} weir_note_kind;

/* Numbers that are not stored stay as they are. */
weir_status weir_note_get(weir_slot *slot, weir_note_kind kind, weir_bytes name, int64_t *numbers,
                          size_t count);
/* Writes nothing if the note has these numbers already. */
weir_status weir_note_put(weir_slot *slot, weir_note_kind kind, weir_bytes name,
                          const int64_t *numbers, size_t count);
#endif
