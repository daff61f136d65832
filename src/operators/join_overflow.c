#include "operators/join_overflow.h"

#include "base/record.h"
#include "base/times.h"

enum { TIME_BYTES = 8, LEAD_BYTES = 9, MIN_KEY_BYTES = 2 };

weir_status weir_join_overflow_open(weir_join_overflow *overflow, weir_heap *heap) {
    overflow->at = overflow->unmatched_at = overflow->closing = weir_buf_on(heap);
    weir_entry last;
    WEIR_TRY(weir_kv_seek(overflow->firsts, WEIR_BEFORE, WEIR_NULL, WEIR_EMPTY, &last));
    int64_t latest_ms = last.key.data
                            ? weir_time_add(weir_get_i64(last.key.data), overflow->segment_ms)
                            : WEIR_NO_TIME;
    for (size_t i = 0; i < WEIR_JOIN_KEY_CLASSES; i++) overflow->latest_ms[i] = latest_ms;
    return WEIR_OK;
}

void weir_join_overflow_release(weir_join_overflow *overflow) {
    weir_buf_release(&overflow->at);
    weir_buf_release(&overflow->unmatched_at);
    weir_buf_release(&overflow->closing);
}

/* ---- Records ---- */

static int64_t segment_of(const weir_join_overflow *overflow, int64_t timestamp_ms) {
    return timestamp_ms - timestamp_ms % overflow->segment_ms;
}

typedef struct first {
    weir_bytes entry; /* null if the segment has nothing for the key */
    bool has_others;
    weir_join_place place;
    weir_bytes packed;
} first;

static weir_status spell_stem(weir_join_overflow *overflow, weir_bytes key, int64_t segment_ms) {
    weir_buf_reset(&overflow->at);
    weir_buf_add_i64(&overflow->at, segment_ms);
    return weir_buf_add(&overflow->at, key);
}

/* Leaves the segment and the key in `at`. */
static weir_status find_first(weir_join_overflow *overflow, weir_bytes key, int64_t segment_ms,
                              first *found) {
    WEIR_TRY(spell_stem(overflow, key, segment_ms));
    WEIR_TRY(weir_kv_get(overflow->firsts, weir_buf_bytes(&overflow->at), &found->entry));
    if (!found->entry.data) return WEIR_OK;
    if (found->entry.size < LEAD_BYTES + WEIR_PACKED_MIN_BYTES) return WEIR_CORRUPT;
    found->has_others = found->entry.data[0];
    found->packed = weir_bytes_after(found->entry, LEAD_BYTES);
    found->place = (weir_join_place){weir_packed_timestamp(found->packed),
                                     weir_get_i64(found->entry.data + 1)};
    return WEIR_OK;
}

static weir_status add_place(weir_buf *at, weir_join_place place) {
    weir_buf_add_i64(at, place.timestamp_ms);
    return weir_buf_add_i64(at, place.number);
}

bool weir_join_overflow_fits(const weir_join_overflow *overflow, size_t key_size,
                             size_t packed_size) {
    return weir_kv_fits(overflow->others, TIME_BYTES + key_size + WEIR_JOIN_PLACE_BYTES,
                        packed_size);
}

weir_status weir_join_overflow_add(weir_join_overflow *overflow, weir_join_key key,
                                   weir_join_place place, weir_bytes packed) {
    if (!weir_join_overflow_fits(overflow, key.bytes.size, packed.size)) return WEIR_TOO_LARGE;
    int64_t *latest_ms = &overflow->latest_ms[key.hash % WEIR_JOIN_KEY_CLASSES];
    *latest_ms = weir_max(*latest_ms, place.timestamp_ms);
    first found;
    WEIR_TRY(find_first(overflow, key.bytes, segment_of(overflow, place.timestamp_ms), &found));
    uint8_t lead[LEAD_BYTES] = {found.entry.data != NULL};
    if (!found.entry.data) {
        weir_put_i64(lead + 1, place.number);
        return weir_kv_put(overflow->firsts, weir_buf_bytes(&overflow->at),
                           weir_bytes_of(lead, sizeof lead), packed);
    }
    if (!found.has_others)
        WEIR_TRY(weir_kv_put(overflow->firsts, weir_buf_bytes(&overflow->at),
                             weir_bytes_of(lead, 1), weir_bytes_after(found.entry, 1)));
    WEIR_TRY(add_place(&overflow->at, place));
    return weir_kv_put(overflow->others, weir_buf_bytes(&overflow->at), packed, WEIR_NULL);
}

weir_status weir_join_overflow_get(weir_join_overflow *overflow, weir_bytes key,
                                   weir_join_place place, weir_bytes *packed) {
    first found;
    *packed = WEIR_NULL;
    WEIR_TRY(find_first(overflow, key, segment_of(overflow, place.timestamp_ms), &found));
    if (!found.entry.data) return WEIR_OK;
    if (found.place.number == place.number) {
        *packed = found.packed;
        return WEIR_OK;
    }
    WEIR_TRY(add_place(&overflow->at, place));
    return weir_kv_get(overflow->others, weir_buf_bytes(&overflow->at), packed);
}

static weir_status visit_segment(weir_join_overflow *overflow, const first *found,
                                 const weir_join_search *search, weir_join_visitor visit,
                                 void *user) {
    const weir_join_partner first_record = {.place = found->place, .packed = found->packed};
    bool is_first_due = found->place.timestamp_ms <= search->to_ms &&
                        !weir_join_place_is_before(found->place, search->from);
    if (found->has_others) {
        WEIR_TRY(add_place(&overflow->at, search->from));
        weir_bytes at = weir_buf_bytes(&overflow->at);
        weir_bytes stem = weir_bytes_of(at.data, at.size - WEIR_JOIN_PLACE_BYTES);
        weir_entry entry;
        WEIR_TRY(weir_kv_seek(overflow->others, WEIR_AT_OR_AFTER, at, stem, &entry));
        while (entry.key.size == at.size) {
            const uint8_t *place = entry.key.data + stem.size;
            const weir_join_partner other = {
                .place = {weir_get_i64(place), weir_get_i64(place + TIME_BYTES)},
                .packed = entry.value};
            if (other.place.timestamp_ms > search->to_ms) break;
            if (is_first_due && !weir_join_place_is_before(other.place, found->place)) {
                is_first_due = false;
                WEIR_TRY(visit(user, &first_record));
            }
            WEIR_TRY(visit(user, &other));
            WEIR_TRY(weir_kv_seek(overflow->others, WEIR_AFTER, entry.key, stem, &entry));
        }
    }
    return is_first_due ? visit(user, &first_record) : WEIR_OK;
}

weir_status weir_join_overflow_visit(weir_join_overflow *overflow, const weir_join_search *search,
                                     weir_join_visitor visit, void *user) {
    if (search->from.timestamp_ms > search->to_ms) return WEIR_OK;
    for (int64_t segment_ms = segment_of(overflow, search->from.timestamp_ms);;
         segment_ms += overflow->segment_ms) {
        first found;
        WEIR_TRY(find_first(overflow, search->key.bytes, segment_ms, &found));
        if (found.entry.data) WEIR_TRY(visit_segment(overflow, &found, search, visit, user));
        if (segment_ms > search->to_ms - overflow->segment_ms) return WEIR_OK;
    }
}

weir_status weir_join_overflow_expire(weir_join_overflow *overflow, int64_t time_ms) {
    WEIR_TRY(weir_kv_expire(overflow->firsts, time_ms));
    return weir_kv_expire(overflow->others, time_ms);
}

/* ---- Waiting ---- */

static weir_status spell_unmatched(weir_join_overflow *overflow, weir_bytes key,
                                   weir_join_place place, weir_bytes *spelled) {
    weir_buf *at = &overflow->unmatched_at;
    weir_buf_reset(at);
    weir_buf_add_i64(at, place.timestamp_ms);
    weir_buf_add(at, key);
    WEIR_TRY(weir_buf_add_i64(at, place.number));
    *spelled = weir_buf_bytes(at);
    return WEIR_OK;
}

weir_status weir_join_overflow_wait(weir_join_overflow *overflow, weir_bytes key,
                                    weir_join_place place) {
    weir_bytes at;
    WEIR_TRY(spell_unmatched(overflow, key, place, &at));
    return weir_kv_put(overflow->unmatched, at, WEIR_NULL, WEIR_NULL);
}

weir_status weir_join_overflow_settle(weir_join_overflow *overflow, weir_bytes key,
                                      weir_join_place place, bool *was_waiting) {
    weir_bytes at;
    weir_bytes found;
    WEIR_TRY(spell_unmatched(overflow, key, place, &at));
    WEIR_TRY(weir_kv_get(overflow->unmatched, at, &found));
    *was_waiting = found.data != NULL;
    return found.data ? weir_kv_delete(overflow->unmatched, at) : WEIR_OK;
}

weir_status weir_join_overflow_step_closing(weir_join_overflow *overflow, bool from_start) {
    weir_entry entry;
    WEIR_TRY(weir_kv_seek(overflow->unmatched, WEIR_AFTER,
                          from_start ? WEIR_NULL : weir_buf_bytes(&overflow->closing), WEIR_EMPTY,
                          &entry));
    if (entry.key.data && entry.key.size < WEIR_JOIN_PLACE_BYTES + MIN_KEY_BYTES)
        return WEIR_CORRUPT;
    return weir_buf_assign(&overflow->closing, entry.key);
}

bool weir_join_overflow_closing(const weir_join_overflow *overflow, weir_bytes *key,
                                weir_join_place *place) {
    weir_bytes at = weir_buf_bytes(&overflow->closing);
    if (!at.size) return false;
    *key = weir_bytes_of(at.data + TIME_BYTES, at.size - WEIR_JOIN_PLACE_BYTES);
    *place = (weir_join_place){weir_get_i64(at.data), weir_get_i64(key->data + key->size)};
    return true;
}

weir_status weir_join_overflow_delete_closed(weir_join_overflow *overflow) {
    for (;;) {
        weir_entry closed;
        WEIR_TRY(weir_kv_seek(overflow->unmatched, WEIR_BEFORE, weir_buf_bytes(&overflow->closing),
                              WEIR_EMPTY, &closed));
        if (!closed.key.data) return WEIR_OK;
        WEIR_TRY(weir_kv_delete(overflow->unmatched, closed.key));
    }
}
