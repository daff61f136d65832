#include "worker/changelog_age.h"

#include "state/changelog.h"
#include "task/notes.h"
#include "task/slot_internal.h"

enum {
    FIRST_CHANGE_MS,
    REWRITE_BELOW, /* the offset below which the rewrite under way frees the changelog; or 0 */
    FIELD_COUNT
};
enum { UNCHANGED = -1 };

/* A store that has no note may have been changed by release 0.1, so its time starts now. */
static weir_status get_age(weir_slot *slot, const weir_slot_state *store, int64_t wall_ms,
                           int64_t age[FIELD_COUNT]) {
    age[FIRST_CHANGE_MS] = wall_ms;
    age[REWRITE_BELOW] = 0;
    return weir_note_get(slot, WEIR_NOTE_FIRST_CHANGE, weir_bytes_text(store->changelog->name), age,
                         FIELD_COUNT);
}

static weir_status put_age(weir_slot *slot, const weir_slot_state *store,
                           const int64_t age[FIELD_COUNT]) {
    return weir_note_put(slot, WEIR_NOTE_FIRST_CHANGE, weir_bytes_text(store->changelog->name), age,
                         FIELD_COUNT);
}

weir_status weir_slot_note_first_changes(weir_slot *slot, int64_t wall_ms) {
    for (size_t i = 0; i < slot->logged_count; i++) {
        const weir_slot_state *store = &slot->logged[i];
        if (store->state == slot->progress) continue;
        int64_t age[FIELD_COUNT];
        WEIR_TRY(get_age(slot, store, wall_ms, age));
        if (age[FIRST_CHANGE_MS] == UNCHANGED && weir_state_has_lasting_changes(store->state))
            age[FIRST_CHANGE_MS] = wall_ms;
        WEIR_TRY(put_age(slot, store, age));
    }
    return WEIR_OK;
}

static weir_status rewrite_if_old(weir_slot *slot, const weir_slot_state *store,
                                  const weir_topic_traits *topics, int64_t wall_ms,
                                  bool *is_rewriting) {
    int64_t age[FIELD_COUNT];
    WEIR_TRY(get_age(slot, store, wall_ms, age));
    if (!age[REWRITE_BELOW]) {
        if (age[FIRST_CHANGE_MS] == UNCHANGED ||
            wall_ms - age[FIRST_CHANGE_MS] < topics[store->changelog->index].rewrite_ms)
            return WEIR_OK;
        age[FIRST_CHANGE_MS] = UNCHANGED;
        age[REWRITE_BELOW] = weir_state_end_offset(store->state);
    }
    bool is_done = false;
    WEIR_TRY(weir_state_rewrite_below(store->state, age[REWRITE_BELOW], &is_done));
    if (is_done) age[REWRITE_BELOW] = 0;
    *is_rewriting |= !is_done;
    slot->changed = true;
    return put_age(slot, store, age);
}

weir_status weir_slot_rewrite_old_changelogs(weir_slot *slot, const weir_topic_traits *topics,
                                             int64_t wall_ms, bool *is_rewriting) {
    *is_rewriting = false;
    for (size_t i = 0; i < slot->logged_count; i++)
        if (slot->logged[i].state != slot->progress)
            WEIR_TRY(rewrite_if_old(slot, &slot->logged[i], topics, wall_ms, is_rewriting));
    return WEIR_OK;
}
