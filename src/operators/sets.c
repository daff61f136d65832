#include "operators/sets.h"

#include "base/checks.h"

#include <weir/aggregate.h>

enum { AGGREGATE = 'a', MEMBER = 'm', LAST_NUMBER = 'n' };
enum { NUMBERED_SIZE = 1 + 8, USUAL_EXPIRY = 64 };

/* A stored aggregate that the one being folded includes. The largest comes first. */
typedef struct source {
    int64_t time_ms, start_ms;
    int64_t number;
    int64_t member_count;
} source;

/* In the plan, the sources, the sizes and the added members follow this. */
typedef struct planned {
    int64_t time_ms, start_ms;
    size_t sources_size, added_size;
    weir_sets_change change;
} planned;

void weir_sets_open(weir_sets *sets, weir_step *step, size_t part, size_t count) {
    *sets = (weir_sets){.kv = count ? weir_step_part(step, part) : NULL, .count = count};
    sets->sources = sets->sizes = sets->added = sets->plan = sets->at = sets->cursor =
        weir_buf_on(step->context->heap);
}

void weir_sets_close(weir_sets *sets) {
    weir_buf *bufs[] = {&sets->sources, &sets->sizes, &sets->added,
                        &sets->plan,    &sets->at,    &sets->cursor};
    for (size_t i = 0; i < WEIR_COUNT(bufs); i++) weir_buf_release(bufs[i]);
}

/* ---- Members. Here a member always starts with the number of its set, in 4 bytes. ---- */

static weir_status member_key(weir_buf *out, int64_t number, weir_bytes member) {
    weir_buf_reset(out);
    weir_buf_add_u8(out, MEMBER);
    weir_buf_add_i64(out, number);
    return weir_buf_add(out, member);
}

static weir_status put_member(weir_sets *sets, int64_t number, weir_bytes member) {
    WEIR_TRY(member_key(&sets->at, number, member));
    sets->expiry_due += 2;
    return weir_kv_put(sets->kv, weir_buf_bytes(&sets->at), WEIR_NULL, WEIR_NULL);
}

/* Moves `cursor`, which member_key started with an empty member, on to the next; null at the end.
 */
static weir_status next_member(weir_sets *sets, weir_bytes *member) {
    weir_entry entry;
    WEIR_TRY(weir_kv_seek(sets->kv, WEIR_AFTER, weir_buf_bytes(&sets->cursor),
                          weir_bytes_of(sets->cursor.data, NUMBERED_SIZE), &entry));
    *member = WEIR_NULL;
    if (!entry.key.data) return WEIR_OK;
    WEIR_TRY(weir_buf_assign(&sets->cursor, entry.key));
    *member = weir_bytes_after(weir_buf_bytes(&sets->cursor), NUMBERED_SIZE);
    return member->size >= 4 && weir_get_u32(member->data) < sets->count ? WEIR_OK : WEIR_CORRUPT;
}

static source source_at(weir_bytes sources, size_t index) {
    source found;
    memcpy(&found, sources.data + index * sizeof found, sizeof found);
    return found;
}

/* Whether one of `sources` has the member; or, `by_start`, a member that starts with it. */
static weir_status find(weir_sets *sets, weir_bytes sources, weir_bytes member, bool by_start,
                        bool *found) {
    weir_entry entry = {0};
    for (size_t i = 0; i < sources.size / sizeof(source) && !entry.value.data; i++) {
        WEIR_TRY(member_key(&sets->at, source_at(sources, i).number, member));
        weir_bytes key = weir_buf_bytes(&sets->at);
        WEIR_TRY(by_start ? weir_kv_seek(sets->kv, WEIR_AT_OR_AFTER, key, key, &entry)
                          : weir_kv_get(sets->kv, key, &entry.value));
    }
    *found = entry.value.data != NULL;
    return WEIR_OK;
}

/* ---- The aggregate that is being folded ---- */

static int64_t size_of(const weir_sets *sets, size_t set) {
    return weir_get_i64(sets->sizes.own + 8 * set);
}

static void grow(weir_sets *sets, size_t set, int64_t by) {
    weir_put_i64(sets->sizes.own + 8 * set, size_of(sets, set) + by);
}

weir_status weir_sets_begin(weir_sets *sets, weir_buf *aggregate) {
    assert(sets->count > 0);
    aggregate->sets = sets;
    weir_buf_reset(&sets->sources);
    weir_buf_reset(&sets->added);
    sets->failure = WEIR_OK;
    if (!weir_buf_resize(&sets->sizes, 8 * sets->count)) return sets->sizes.status;
    memset(sets->sizes.own, 0, sets->sizes.size);
    return WEIR_OK;
}

/* Takes the members that `scanned` shares with `others` out of the sizes, which have them twice. */
static weir_status count_once(weir_sets *sets, int64_t scanned, weir_bytes others) {
    WEIR_TRY(member_key(&sets->cursor, scanned, WEIR_NULL));
    for (;;) {
        weir_bytes member;
        bool is_shared;
        WEIR_TRY(next_member(sets, &member));
        if (!member.data) return WEIR_OK;
        WEIR_TRY(find(sets, others, member, false, &is_shared));
        grow(sets, weir_get_u32(member.data), -(int64_t)is_shared);
    }
}

weir_status weir_sets_include(weir_sets *sets, const weir_aggregate_id *stored) {
    weir_bytes entry;
    WEIR_TRY(weir_aggregate_id_pack(&sets->at, AGGREGATE, stored));
    WEIR_TRY(weir_kv_get(sets->kv, weir_buf_bytes(&sets->at), &entry));
    if (!entry.data) return WEIR_OK;
    weir_reader reader = weir_reader_of(entry);
    source added = {stored->time_ms, stored->start_ms, weir_read_i64(&reader), 0};
    for (size_t set = 0; set < sets->count && reader.left; set++) {
        int64_t size = weir_read_i64(&reader);
        grow(sets, set, size);
        added.member_count += size;
    }
    if (reader.bad) return WEIR_CORRUPT;
    weir_bytes earlier = weir_buf_bytes(&sets->sources);
    if (earlier.size) {
        /* Two sessions meet, and only the smaller is read through. */
        source first = source_at(earlier, 0);
        bool is_larger = added.member_count > first.member_count && earlier.size == sizeof first;
        WEIR_TRY(is_larger ? count_once(sets, first.number, weir_bytes_of(&added, sizeof added))
                           : count_once(sets, added.number, earlier));
        if (is_larger) {
            memcpy(sets->sources.own, &added, sizeof added);
            added = first;
        }
    }
    return weir_buf_add(&sets->sources, weir_bytes_of(&added, sizeof added));
}

weir_status weir_sets_plan(weir_sets *sets, const weir_aggregate_id *id, weir_sets_change change) {
    if (!sets->sources.size && !sets->added.size) return WEIR_OK;
    if (!weir_kv_fits(sets->kv, NUMBERED_SIZE + 8 + id->key.size, 8 + sets->sizes.size))
        return WEIR_TOO_LARGE;
    if (change == WEIR_SETS_REPLACE && !sets->added.size && sets->sources.size == sizeof(source)) {
        source only = source_at(weir_buf_bytes(&sets->sources), 0);
        if (only.time_ms == id->time_ms && only.start_ms == id->start_ms) return WEIR_OK;
    }
    planned head = {id->time_ms, id->start_ms, sets->sources.size, sets->added.size, change};
    weir_buf_add(&sets->plan, weir_bytes_of(&head, sizeof head));
    weir_buf_add(&sets->plan, weir_buf_bytes(&sets->sources));
    weir_buf_add(&sets->plan, weir_buf_bytes(&sets->sizes));
    return weir_buf_add(&sets->plan, weir_buf_bytes(&sets->added));
}

/* ---- Writing ---- */

static weir_status take_number(weir_sets *sets, int64_t *number) {
    weir_bytes key = weir_bytes_of(&(uint8_t){LAST_NUMBER}, 1);
    weir_bytes last;
    WEIR_TRY(weir_kv_get(sets->kv, key, &last));
    if (last.data && last.size != 8) return WEIR_CORRUPT;
    uint8_t next[8];
    *number = last.data ? weir_get_i64(last.data) + 1 : 1;
    weir_put_i64(next, *number);
    return weir_kv_put(sets->kv, key, weir_bytes_of(next, sizeof next), WEIR_NULL);
}

/* Gives the members of aggregate `from` to aggregate `to`, as `change` says. */
static weir_status pass_members(weir_sets *sets, int64_t from, int64_t to,
                                weir_sets_change change) {
    WEIR_TRY(member_key(&sets->cursor, from, WEIR_NULL));
    for (;;) {
        weir_bytes member;
        WEIR_TRY(next_member(sets, &member));
        if (!member.data) return WEIR_OK;
        if (change != WEIR_SETS_DELETE) WEIR_TRY(put_member(sets, to, member));
        if (change != WEIR_SETS_COPY)
            WEIR_TRY(weir_kv_delete(sets->kv, weir_buf_bytes(&sets->cursor)));
    }
}

/* One record may make the same sliding window twice, and the second replaces the first. */
static weir_status forget_members(weir_sets *sets, const weir_aggregate_id *id) {
    weir_bytes entry;
    WEIR_TRY(weir_aggregate_id_pack(&sets->at, AGGREGATE, id));
    WEIR_TRY(weir_kv_get(sets->kv, weir_buf_bytes(&sets->at), &entry));
    if (entry.size < 8) return WEIR_OK;
    return pass_members(sets, weir_get_i64(entry.data), 0, WEIR_SETS_DELETE);
}

static weir_status carry_out(weir_sets *sets, weir_bytes key, const planned *head,
                             weir_bytes sources, weir_bytes sizes, weir_bytes added) {
    weir_aggregate_id id = {key, head->time_ms, head->start_ms};
    int64_t number = 0;
    if (head->change == WEIR_SETS_REPLACE && sources.size) {
        number = source_at(sources, 0).number;
    } else if (head->change != WEIR_SETS_DELETE) {
        WEIR_TRY(forget_members(sets, &id));
        WEIR_TRY(take_number(sets, &number));
    }
    for (size_t i = 0; i < sources.size / sizeof(source); i++) {
        source from = source_at(sources, i);
        if (from.number != number) WEIR_TRY(pass_members(sets, from.number, number, head->change));
        bool is_same = from.time_ms == head->time_ms && from.start_ms == head->start_ms;
        if (head->change == WEIR_SETS_COPY || (head->change == WEIR_SETS_REPLACE && is_same))
            continue;
        weir_aggregate_id gone = {key, from.time_ms, from.start_ms};
        WEIR_TRY(weir_aggregate_id_pack(&sets->at, AGGREGATE, &gone));
        WEIR_TRY(weir_kv_delete(sets->kv, weir_buf_bytes(&sets->at)));
    }
    if (head->change == WEIR_SETS_DELETE) return WEIR_OK;
    for (weir_reader reader = weir_reader_of(added); reader.left;)
        WEIR_TRY(put_member(sets, number, weir_read_sized(&reader)));
    uint8_t numbered[8];
    weir_put_i64(numbered, number);
    sets->oldest_ms = weir_min(sets->oldest_ms, id.time_ms);
    WEIR_TRY(weir_aggregate_id_pack(&sets->at, AGGREGATE, &id));
    return weir_kv_put(sets->kv, weir_buf_bytes(&sets->at),
                       weir_bytes_of(numbered, sizeof numbered), sizes);
}

static weir_status apply_either(weir_sets *sets, weir_bytes key, bool copies) {
    for (weir_reader reader = weir_reader_of(weir_buf_bytes(&sets->plan)); reader.left;) {
        planned head;
        memcpy(&head, weir_read_bytes(&reader, sizeof head).data, sizeof head);
        weir_bytes sources = weir_read_bytes(&reader, head.sources_size);
        weir_bytes sizes = weir_read_bytes(&reader, 8 * sets->count);
        weir_bytes added = weir_read_bytes(&reader, head.added_size);
        if ((head.change == WEIR_SETS_COPY) == copies)
            WEIR_TRY(carry_out(sets, key, &head, sources, sizes, added));
    }
    return WEIR_OK;
}

/* Copies go first, since each is of an aggregate as it was before this record. */
weir_status weir_sets_apply(weir_sets *sets, weir_bytes key) {
    assert(sets->plan.status == WEIR_OK); /* M1: the plan is whole */
    WEIR_TRY(apply_either(sets, key, true));
    return apply_either(sets, key, false);
}

/* Finds the number of the oldest aggregate, and leaves its key in `at`. */
static weir_status find_oldest(weir_sets *sets, int64_t *number) {
    weir_entry entry;
    weir_aggregate_id id = {.time_ms = WEIR_END_OF_TIME};
    WEIR_TRY(weir_kv_seek(sets->kv, WEIR_AT_OR_AFTER, WEIR_NULL,
                          weir_bytes_of(&(uint8_t){AGGREGATE}, 1), &entry));
    if (entry.key.data) {
        if (entry.value.size < 8) return WEIR_CORRUPT;
        WEIR_TRY(weir_aggregate_id_unpack(entry.key, &id));
        *number = weir_get_i64(entry.value.data);
    }
    sets->oldest_ms = id.time_ms;
    return weir_buf_assign(&sets->at, entry.key);
}

weir_status weir_sets_expire(weir_sets *sets, int64_t time_ms) {
    int64_t allowed = USUAL_EXPIRY + sets->expiry_due;
    sets->expiry_due = 0;
    while (sets->oldest_ms < time_ms && allowed > 0) {
        int64_t number = 0;
        WEIR_TRY(find_oldest(sets, &number));
        if (sets->oldest_ms >= time_ms) break;
        WEIR_TRY(member_key(&sets->cursor, number, WEIR_NULL));
        for (weir_bytes member = WEIR_EMPTY; member.data && allowed-- > 0;) {
            WEIR_TRY(next_member(sets, &member));
            WEIR_TRY(
                weir_kv_delete(sets->kv, weir_buf_bytes(member.data ? &sets->cursor : &sets->at)));
        }
    }
    return WEIR_OK;
}

/* ---- What callbacks call ---- */

static weir_sets *sets_of(weir_buf *aggregate, size_t set) {
    weir_sets *sets = aggregate->sets;
    if (sets && set < sets->count) return aggregate->status == WEIR_OK ? sets : NULL;
    weir_buf_fail(aggregate, "this aggregate has no such set; see `set_count` in its options");
    return NULL;
}

/* Leaves the member, after the number of its set, in `cursor`. */
static weir_status look_for(weir_sets *sets, size_t set, weir_bytes wanted, bool by_start,
                            bool *found) {
    uint8_t number[4];
    weir_put_u32(number, (uint32_t)set);
    weir_buf_assign(&sets->cursor, weir_bytes_of(number, sizeof number));
    WEIR_TRY(weir_buf_add(&sets->cursor, wanted));
    weir_bytes member = weir_buf_bytes(&sets->cursor);
    if (!weir_kv_fits(sets->kv, NUMBERED_SIZE + member.size, 0)) return WEIR_TOO_LARGE;
    WEIR_TRY(find(sets, weir_buf_bytes(&sets->sources), member, by_start, found));
    for (weir_reader reader = weir_reader_of(weir_buf_bytes(&sets->added));
         reader.left && !*found;) {
        weir_bytes added = weir_read_sized(&reader);
        *found = by_start ? weir_bytes_starts_with(added, member) : weir_bytes_equal(added, member);
    }
    return WEIR_OK;
}

/* A failure of state is the step's to handle, whatever the callback then returns. */
static weir_status pass_on(weir_sets *sets, weir_status status, weir_buf *aggregate) {
    if (status == WEIR_OK) return status;
    sets->failure = status;
    return weir_buf_fail(aggregate, weir_status_name(status));
}

weir_status weir_aggregate_set_add(weir_buf *aggregate, size_t set, const weir_bytes *member) {
    weir_sets *sets = sets_of(aggregate, set);
    if (!sets) return aggregate->status;
    bool found = false;
    WEIR_TRY(pass_on(sets, look_for(sets, set, *member, false, &found), aggregate));
    if (found) return WEIR_OK;
    grow(sets, set, 1);
    return pass_on(sets, weir_buf_add_sized(&sets->added, weir_buf_bytes(&sets->cursor)),
                   aggregate);
}

int32_t weir_aggregate_set_has(weir_buf *aggregate, size_t set, const weir_bytes *start) {
    weir_sets *sets = sets_of(aggregate, set);
    bool found = false;
    if (sets) pass_on(sets, look_for(sets, set, *start, true, &found), aggregate);
    return found;
}

int64_t weir_aggregate_set_size(weir_buf *aggregate, size_t set) {
    const weir_sets *sets = sets_of(aggregate, set);
    return sets ? size_of(sets, set) : 0;
}
