#include "operators/join_buffer.h"

#include "base/record.h"

enum { LEAD_BYTES = 9 };

typedef struct first {
    weir_bytes entry; /* null if the segment has nothing for the key */
    bool has_others;
    weir_join_place place;
    weir_bytes record;
} first;

static weir_status spell_stem(weir_join_buffer *buffer, weir_bytes key, int64_t segment_ms) {
    weir_buf_reset(buffer->at);
    weir_buf_add_i64(buffer->at, segment_ms);
    return weir_buf_add(buffer->at, key);
}

/* Leaves the segment and the key in `at`. */
static weir_status find_first(weir_join_buffer *buffer, weir_bytes key, int64_t segment_ms,
                              first *found) {
    WEIR_TRY(spell_stem(buffer, key, segment_ms));
    WEIR_TRY(weir_kv_get(buffer->firsts, weir_buf_bytes(buffer->at), &found->entry));
    if (!found->entry.data) return WEIR_OK;
    if (found->entry.size < LEAD_BYTES + WEIR_PACKED_MIN_BYTES) return WEIR_CORRUPT;
    found->has_others = found->entry.data[0];
    found->record = weir_bytes_after(found->entry, LEAD_BYTES);
    found->place = (weir_join_place){weir_packed_timestamp(found->record),
                                     weir_get_i64(found->entry.data + 1)};
    return WEIR_OK;
}

static weir_status add_place(weir_buf *at, weir_join_place place) {
    weir_buf_add_i64(at, place.timestamp_ms);
    return weir_buf_add_i64(at, place.number);
}

weir_status weir_join_buffer_add(weir_join_buffer *buffer, weir_bytes key, weir_join_place place,
                                 weir_bytes record) {
    first found;
    WEIR_TRY(find_first(buffer, key, weir_join_segment(buffer, place.timestamp_ms), &found));
    size_t stem_size = buffer->at->size;
    if (!weir_kv_fits(buffer->others, stem_size + WEIR_JOIN_PLACE_BYTES, record.size))
        return WEIR_TOO_LARGE;
    uint8_t lead[LEAD_BYTES] = {found.entry.data != NULL};
    if (!found.entry.data) {
        weir_put_i64(lead + 1, place.number);
        return weir_kv_put(buffer->firsts, weir_buf_bytes(buffer->at),
                           weir_bytes_of(lead, sizeof lead), record);
    }
    if (!found.has_others)
        WEIR_TRY(weir_kv_put(buffer->firsts, weir_buf_bytes(buffer->at), weir_bytes_of(lead, 1),
                             weir_bytes_after(found.entry, 1)));
    WEIR_TRY(add_place(buffer->at, place));
    return weir_kv_put(buffer->others, weir_buf_bytes(buffer->at), record, WEIR_NULL);
}

weir_status weir_join_buffer_get(weir_join_buffer *buffer, weir_bytes key, weir_join_place place,
                                 weir_bytes *record) {
    first found;
    *record = WEIR_NULL;
    WEIR_TRY(find_first(buffer, key, weir_join_segment(buffer, place.timestamp_ms), &found));
    if (!found.entry.data) return WEIR_OK;
    if (found.place.number == place.number) {
        *record = found.record;
        return WEIR_OK;
    }
    WEIR_TRY(add_place(buffer->at, place));
    return weir_kv_get(buffer->others, weir_buf_bytes(buffer->at), record);
}

typedef struct visiting {
    weir_join_place from;
    int64_t to_ms;
    weir_join_visitor visit;
    void *user;
} visiting;

/* The first record has the lowest number, so it goes before the others of its timestamp. */
static weir_status visit_segment(weir_join_buffer *buffer, const first *found, const visiting *v) {
    int64_t first_ms = found->place.timestamp_ms;
    bool is_first_due = first_ms <= v->to_ms &&
                        (first_ms == v->from.timestamp_ms ? found->place.number >= v->from.number
                                                          : first_ms > v->from.timestamp_ms);
    if (found->has_others) {
        WEIR_TRY(add_place(buffer->at, v->from));
        weir_bytes at = weir_buf_bytes(buffer->at);
        weir_bytes stem = weir_bytes_of(at.data, at.size - WEIR_JOIN_PLACE_BYTES);
        weir_entry entry;
        WEIR_TRY(weir_kv_seek(buffer->others, WEIR_AT_OR_AFTER, at, stem, &entry));
        while (entry.key.size == at.size) {
            int64_t time_ms = weir_get_i64(entry.key.data + stem.size);
            if (time_ms > v->to_ms) break;
            if (is_first_due && first_ms <= time_ms) {
                is_first_due = false;
                WEIR_TRY(v->visit(v->user, found->place.number, found->record));
            }
            WEIR_TRY(v->visit(v->user, weir_get_i64(entry.key.data + stem.size + 8), entry.value));
            WEIR_TRY(weir_kv_seek(buffer->others, WEIR_AFTER, entry.key, stem, &entry));
        }
    }
    return is_first_due ? v->visit(v->user, found->place.number, found->record) : WEIR_OK;
}

weir_status weir_join_buffer_visit(weir_join_buffer *buffer, weir_bytes key, weir_join_place from,
                                   int64_t to_ms, weir_join_visitor visit, void *user) {
    if (from.timestamp_ms > to_ms) return WEIR_OK;
    const visiting v = {from, to_ms, visit, user};
    for (int64_t segment_ms = weir_join_segment(buffer, from.timestamp_ms);;
         segment_ms += buffer->segment_ms) {
        first found;
        WEIR_TRY(find_first(buffer, key, segment_ms, &found));
        if (found.entry.data) WEIR_TRY(visit_segment(buffer, &found, &v));
        if (segment_ms > to_ms - buffer->segment_ms) return WEIR_OK;
    }
}

weir_status weir_join_buffer_expire(weir_join_buffer *buffer, int64_t segment_ms) {
    WEIR_TRY(weir_kv_expire(buffer->firsts, segment_ms));
    return weir_kv_expire(buffer->others, segment_ms);
}
