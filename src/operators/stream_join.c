/* The join of two streams within a window of time. Each record is stored, and then looks for
 * partners among the stored records of the other side. One that finds none waits until it closes.
 * If the join preserves its side, as a left join does the left, it then leaves alone as a
 * non-match.
 *
 * A side's reach is how far after one of its records a partner may lie.
 *   J1. Each side has a buffer of its records (see join_buffer.h), which are numbered as they
 *       come.
 *   J2. The buffer knows which of its records still wait. A record closes when timestamp + reach +
 *       grace < the join's clock.
 *   J3. A record stays visible to partners until its own side's clock has passed it by the whole
 *       window and the grace. It is never dropped before it has closed.
 *   J4. A closed record of a preserved side may have left as a non-match, so it takes no more
 *       partners. A record that meets no open partner is late if it would have met a closed one,
 *       or if it is closed itself. A late record never leaves as a non-match. */
#include "operators/backlog.h"
#include "operators/clock.h"
#include "operators/future.h"
#include "operators/join.h"
#include "operators/join_buffer.h"

enum { LEFT, RIGHT };
enum { FIRSTS = 0, OTHERS = 2, UNMATCHED = 4, JOURNAL = 6 }; /* the parts; add the side to each */
enum { RESULT, PACKED };                                     /* the scratch buffers */
enum { MIN_SEGMENT_MS = 1000, TRIMS_PER_SEGMENT = 16 };

typedef struct join_saved {
    weir_clock clock; /* sees the records of both sides */
    weir_clock side_clocks[2];
    int64_t last_number; /* records are numbered as they come */
    int64_t segment_ms;  /* fixed at first use, so that the window and the grace can be edited */
    int64_t closed_below_ms[2];  /* no earlier record of that side still waits */
    int64_t dropped_below_ms[2]; /* its buffer has expired up to here */
} join_saved;

typedef struct join_step {
    weir_step step;
    join_saved saved;
    int64_t oldest_ms[2];  /* no unmatched record of that side is older */
    int64_t trimmed_ms[2]; /* as last given to weir_join_buffer_trim */
    weir_buf escaped;
    weir_join_key key; /* the current record's, in `escaped` */
    weir_join_buffer buffers[2];
    bool is_awaited;         /* some step downstream waits for what it holds */
    bool has_matched_oldest; /* so `oldest_ms` may be too early */
} join_step;

static join_saved *saved_of(weir_step *step) {
    return &((join_step *)step)->saved;
}

static const weir_join_options *config_of(const weir_step *step) {
    return step->node->config;
}

/* How far after a record of this side its partners may lie. */
static int64_t reach_of(const weir_step *step, size_t side) {
    return side == LEFT ? config_of(step)->after_ms : config_of(step)->before_ms;
}

static bool is_preserved(const weir_step *step, size_t side) {
    int32_t type = config_of(step)->type;
    return type == WEIR_JOIN_OUTER || (type == WEIR_JOIN_LEFT && side == LEFT);
}

static bool sends_at_close(const weir_step *step, size_t side) {
    return is_preserved(step, side) && !config_of(step)->eager;
}

static int64_t earlier_by(int64_t now_ms, int64_t span_ms, int64_t grace_ms) {
    if (now_ms == WEIR_END_OF_TIME) return now_ms;
    return now_ms < 0 ? 0 : weir_max(weir_time_sub(weir_time_sub(now_ms, span_ms), grace_ms), 0);
}

static int64_t closed_below(weir_step *step, size_t side) {
    int64_t now_ms = saved_of(step)->clock.now_ms;
    return weir_max(earlier_by(now_ms, reach_of(step, side), config_of(step)->grace_ms),
                    saved_of(step)->closed_below_ms[side]);
}

static int64_t visible_from(weir_step *step, size_t side) {
    const weir_join_options *config = config_of(step);
    int64_t span_ms =
        weir_max(weir_time_add(config->before_ms, config->after_ms), reach_of(step, side));
    int64_t now_ms = saved_of(step)->side_clocks[side].now_ms;
    return weir_max(earlier_by(now_ms, span_ms, config->grace_ms),
                    saved_of(step)->dropped_below_ms[side]);
}

/* The time on the join's clock at which a record of that side closes (J2). */
static int64_t closing_time(const weir_step *step, size_t side, int64_t timestamp_ms) {
    int64_t last_ms = weir_time_add(timestamp_ms, reach_of(step, side));
    return weir_time_add(weir_time_add(last_ms, config_of(step)->grace_ms), 1);
}

static void note_held(join_step *join) {
    weir_step *step = &join->step;
    step->pending.held_ms = step->pending.due_ms = WEIR_END_OF_TIME;
    for (size_t side = LEFT; side <= RIGHT; side++) {
        if (!sends_at_close(step, side) || join->oldest_ms[side] == WEIR_END_OF_TIME) continue;
        step->pending.held_ms = weir_min(step->pending.held_ms, join->oldest_ms[side]);
        step->pending.due_ms =
            weir_min(step->pending.due_ms, closing_time(step, side, join->oldest_ms[side]));
    }
}

/* ---- Records that find no partner ---- */

static weir_status send_alone(weir_step *step, const weir_record *record) {
    weir_record result = *record;
    weir_match match = {0};
    *(record->input == LEFT ? &match.left : &match.right) = record->value;
    weir_status status =
        weir_join_values(step, config_of(step)->joiner, match, &result, &step->scratch[RESULT]);
    if (status != WEIR_OK) return weir_step_fail(step, record, status);
    WEIR_TRY(weir_step_pass(step, record));
    return weir_step_forward(step, &result);
}

static weir_status close_unmatched(join_step *join, size_t side) {
    weir_step *step = &join->step;
    bool is_inner = config_of(step)->type == WEIR_JOIN_INNER;
    bool is_shown =
        step->context->events.on_trace ||
        (is_inner ? weir_step_copies(step, WEIR_REASON_NO_MATCH) : is_preserved(step, side));
    weir_record record = weir_record_blank(join->oldest_ms[side]);
    if (is_shown) {
        weir_bytes packed;
        WEIR_TRY(weir_join_buffer_get_closing(&join->buffers[side], &packed));
        WEIR_TRY(weir_step_unpack(step, packed, &record));
    }
    weir_step_end_wait(step);
    if (is_inner || is_preserved(step, side)) weir_step_missed(step, record.key);
    if (is_inner) return weir_step_reject(step, &record, WEIR_REASON_NO_MATCH, NULL);
    step->warned = false;
    return is_preserved(step, side) ? send_alone(step, &record) : weir_step_absorb(step, &record);
}

static weir_status find_oldest(join_step *join, size_t side) {
    return weir_join_buffer_first_waiting(&join->buffers[side], &join->oldest_ms[side]);
}

static weir_status forget_closed(join_step *join, size_t side, int64_t below_ms) {
    int64_t *closed_ms = &join->saved.closed_below_ms[side];
    *closed_ms = weir_min(below_ms, join->oldest_ms[side]);
    return weir_join_buffer_forget_closed(&join->buffers[side], *closed_ms, *closed_ms < below_ms);
}

/* Both sides close in one order: by timestamp, the right side first. */
static weir_status close_due(join_step *join) {
    weir_step *step = &join->step;
    int64_t below_ms[] = {closed_below(step, LEFT), closed_below(step, RIGHT)};
    bool due[2];
    for (size_t side = LEFT; side <= RIGHT; side++) {
        due[side] = join->oldest_ms[side] < below_ms[side];
        if (due[side]) WEIR_TRY(find_oldest(join, side));
    }
    if (!due[LEFT] && !due[RIGHT]) return WEIR_OK;
    for (;;) {
        bool left = join->oldest_ms[LEFT] < below_ms[LEFT];
        bool right = join->oldest_ms[RIGHT] < below_ms[RIGHT];
        if ((!left && !right) || !weir_step_may_continue(step)) break;
        size_t side = right && (!left || join->oldest_ms[RIGHT] <= join->oldest_ms[LEFT]);
        note_held(join);
        int64_t cause_ms =
            weir_step_begin_due(step, closing_time(step, side, join->oldest_ms[side]));
        WEIR_TRY(close_unmatched(join, side));
        step->context->position_ms = cause_ms;
        WEIR_TRY(weir_join_buffer_close_one(&join->buffers[side], &join->oldest_ms[side]));
    }
    for (size_t side = LEFT; side <= RIGHT; side++)
        if (due[side]) WEIR_TRY(forget_closed(join, side, below_ms[side]));
    note_held(join);
    return WEIR_OK;
}

/* Stored entries expire a segment at a time. The log can do so sooner, which keeps it small. */
static weir_status drop_invisible(join_step *join, size_t side) {
    weir_step *step = &join->step;
    int64_t below_ms = weir_min(visible_from(step, side), join->oldest_ms[side]);
    if (below_ms - saved_of(step)->segment_ms / TRIMS_PER_SEGMENT < join->trimmed_ms[side])
        return WEIR_OK;
    weir_join_buffer_trim(&join->buffers[side], join->trimmed_ms[side] = below_ms);
    int64_t *dropped_ms = &saved_of(step)->dropped_below_ms[side];
    if (below_ms - saved_of(step)->segment_ms < *dropped_ms) return WEIR_OK;
    *dropped_ms = below_ms - below_ms % saved_of(step)->segment_ms;
    assert(*dropped_ms <= join->oldest_ms[side]); /* J3 */
    return weir_join_buffer_expire(&join->buffers[side], *dropped_ms);
}

/* ---- Restoring ---- */

/* The buffers read their journals when the step opens. If memory runs short meanwhile, the rest is
 * done in slices (S4), and the step takes no record and closes none until then. */
static bool is_restoring(const join_step *join) {
    return join->buffers[LEFT].is_restoring || join->buffers[RIGHT].is_restoring;
}

static weir_status restore_page(join_step *join) {
    size_t side = join->buffers[LEFT].is_restoring ? LEFT : RIGHT;
    weir_status status = weir_join_buffer_restore_page(&join->buffers[side]);
    if (status == WEIR_TOO_LARGE)
        return weir_step_stop(&join->step, status,
                              "its stored records no longer fit the changelog; raise that topic's "
                              "max.message.bytes to what it was");
    WEIR_TRY(status);
    if (!join->buffers[side].is_restoring) WEIR_TRY(find_oldest(join, side));
    note_held(join);
    return WEIR_OK;
}

static weir_status restore_slice(join_step *join) {
    while (is_restoring(join) && weir_step_may_continue(&join->step)) WEIR_TRY(restore_page(join));
    return WEIR_OK;
}

/* ---- Time ---- */

static weir_status advance(weir_step *step) {
    WEIR_TRY(restore_slice((join_step *)step));
    if (is_restoring((join_step *)step)) return WEIR_OK;
    weir_clock_tick(step, &saved_of(step)->clock, WEIR_NO_TIME);
    WEIR_TRY(close_due((join_step *)step));
    for (size_t side = LEFT; side <= RIGHT; side++) {
        weir_clock_tick(step, &saved_of(step)->side_clocks[side], WEIR_NO_TIME);
        WEIR_TRY(drop_invisible((join_step *)step, side));
    }
    return WEIR_OK;
}

/* ---- Matching ---- */

/* One record's way through the other side. It gets its fate at its first partner. */
typedef struct probe {
    join_step *join;
    const weir_record *record;
    weir_bookmark *bookmark;
    size_t visited;
} probe;

static weir_status settle_partner(join_step *join, const weir_record *partner,
                                  const weir_join_partner *stored) {
    weir_step *step = &join->step;
    size_t side = partner->input;
    if (partner->timestamp_ms < join->oldest_ms[side]) return WEIR_OK;
    bool was_waiting;
    WEIR_TRY(weir_join_buffer_settle(&join->buffers[side], join->key.bytes, stored, &was_waiting));
    if (!was_waiting) return WEIR_OK;
    join->has_matched_oldest |= partner->timestamp_ms == join->oldest_ms[side];
    weir_step_end_wait(step);
    return weir_step_pass(step, partner);
}

static weir_status pair_up(void *user, const weir_join_partner *stored) {
    probe *probing = user;
    join_step *join = probing->join;
    weir_step *step = &join->step;
    const weir_record *record = probing->record;
    weir_bookmark *bookmark = probing->bookmark;
    if (!weir_step_may_fan_out(step, probing->visited++,
                               record->value.size + stored->packed.size)) {
        bookmark->next = stored->place.timestamp_ms;
        bookmark->join.next_number = stored->place.number;
        return WEIR_PAUSED;
    }
    weir_record partner;
    WEIR_TRY(weir_step_unpack(step, stored->packed, &partner));
    assert(!WEIR_SLOW_CHECKS || !sends_at_close(step, partner.input) ||
           partner.timestamp_ms >= closed_below(step, partner.input)); /* J4 */
    weir_record result = *record;
    result.timestamp_ms = weir_max(record->timestamp_ms, partner.timestamp_ms);
    weir_match match = {.left = record->input == LEFT ? record->value : partner.value,
                        .right = record->input == LEFT ? partner.value : record->value};
    weir_status status =
        weir_join_values(step, config_of(step)->joiner, match, &result, &step->scratch[RESULT]);
    if (status != WEIR_OK) {
        /* The record may have passed already, for an earlier partner. It is counted as rejected
         * instead, or the lost pair would show nowhere. */
        if (bookmark->join.has_failed > 0 && status == WEIR_FAILED) return WEIR_OK;
        step->counts.passed -= bookmark->has_fate > 0;
        bookmark->has_fate = bookmark->join.has_failed = 1;
        return weir_step_fail(step, record, status);
    }
    if (bookmark->has_fate < 0) WEIR_TRY(weir_step_pass(step, record));
    bookmark->has_fate = 1;
    step->counts.clues[WEIR_CLUE_MATCHES]++;
    WEIR_TRY(settle_partner(join, &partner, stored));
    return weir_step_forward(step, &result);
}

static weir_status note_closed(void *user, const weir_join_partner *stored) {
    ((probe *)user)->bookmark->join.closed_ms = stored->place.timestamp_ms;
    return WEIR_SKIP;
}

static weir_status match_partners(join_step *join, probe *probing) {
    weir_step *step = &join->step;
    const weir_record *record = probing->record;
    size_t other = 1 - record->input;
    weir_join_buffer *buffer = &join->buffers[other];
    const weir_bookmark *bookmark = probing->bookmark;
    weir_join_place from = {weir_max(weir_time_sub(record->timestamp_ms, reach_of(step, other)),
                                     visible_from(step, other)),
                            0};
    if (bookmark->next >= 0) from = (weir_join_place){bookmark->next, bookmark->join.next_number};
    int64_t to_ms = weir_max(weir_time_add(record->timestamp_ms, reach_of(step, record->input)), 0);
    to_ms = weir_min(to_ms, saved_of(step)->side_clocks[other].seen_ms);
    int64_t open_ms = sends_at_close(step, other) ? closed_below(step, other) : 0;
    if (WEIR_RARE(from.timestamp_ms < open_ms)) {
        const weir_join_search closed = {join->key, from, weir_min(to_ms, open_ms - 1)};
        weir_status status = weir_join_buffer_visit(buffer, &closed, note_closed, probing);
        if (status != WEIR_SKIP) WEIR_TRY(status);
        from = (weir_join_place){open_ms, 0};
    }
    const weir_join_search open = {join->key, from, to_ms};
    return weir_join_buffer_visit(buffer, &open, pair_up, probing);
}

static weir_status keep(join_step *join, const weir_record *record, int64_t number) {
    weir_step *step = &join->step;
    weir_buf *packed = &step->scratch[PACKED];
    weir_clock_tick(step, &saved_of(step)->side_clocks[record->input], record->timestamp_ms);
    if (record->timestamp_ms < visible_from(step, record->input)) return WEIR_OK;
    weir_buf_reset(packed);
    WEIR_TRY(weir_record_pack(packed, record));
    WEIR_TRY(weir_join_buffer_add(&join->buffers[record->input], join->key,
                                  (weir_join_place){record->timestamp_ms, number},
                                  weir_buf_bytes(packed)));
    return drop_invisible(join, record->input);
}

/* The grace that would have let the record meet all of its partners; 0 if it is not late. */
static int64_t grace_needed(weir_step *step, const probe *probing) {
    const weir_record *record = probing->record;
    size_t side = record->input;
    int64_t now_ms = saved_of(step)->clock.now_ms;
    int64_t closed_ms = WEIR_END_OF_TIME;
    if (record->timestamp_ms < weir_max(closed_below(step, side), visible_from(step, side)))
        closed_ms = weir_time_add(record->timestamp_ms, reach_of(step, side));
    int64_t partner_ms = probing->bookmark->join.closed_ms;
    if (partner_ms != WEIR_NO_TIME)
        closed_ms = weir_min(closed_ms, weir_time_add(partner_ms, reach_of(step, 1 - side)));
    return closed_ms == WEIR_END_OF_TIME ? 0 : weir_max(weir_time_sub(now_ms, closed_ms), 1);
}

static weir_status stay_unmatched(join_step *join, const weir_record *record, int64_t number) {
    weir_step *step = &join->step;
    size_t side = record->input;
    if (is_preserved(step, side) && config_of(step)->eager) {
        weir_step_missed(step, record->key);
        return send_alone(step, record);
    }
    assert(!WEIR_SLOW_CHECKS || record->timestamp_ms >= closed_below(step, side)); /* J2 */
    WEIR_TRY(weir_join_buffer_wait(&join->buffers[side], join->key,
                                   (weir_join_place){record->timestamp_ms, number}));
    join->oldest_ms[side] = weir_min(join->oldest_ms[side], record->timestamp_ms);
    note_held(join);
    return weir_step_wait(step, record);
}

static weir_status escape_key(join_step *join, const weir_record *record) {
    weir_bytes key;
    WEIR_TRY(weir_step_key(&join->step, record, &key));
    weir_buf_reset(&join->escaped);
    WEIR_TRY(weir_buf_add_escaped(&join->escaped, key));
    join->key = weir_join_key_of(weir_buf_bytes(&join->escaped));
    for (size_t side = LEFT; side <= RIGHT; side++)
        weir_join_log_prefetch(&join->buffers[side].log, join->key);
    return WEIR_OK;
}

/* Moves the clock and stores the record. WEIR_SKIP if it is to look for partners; otherwise it has
 * its fate. */
static weir_status admit(join_step *join, const weir_record *record) {
    weir_step *step = &join->step;
    weir_clock_tick(step, &saved_of(step)->clock, record->timestamp_ms);
    WEIR_TRY(close_due(join));
    step->warned = false;
    if (!record->value.data) return weir_step_reject(step, record, WEIR_REASON_NULL_VALUE, NULL);
    if (!record->key.data)
        return is_preserved(step, record->input)
                   ? send_alone(step, record)
                   : weir_step_reject(step, record, WEIR_REASON_NULL_KEY, NULL);
    step->counts.clues[WEIR_CLUE_RIGHT_RECORDS] += (int64_t)record->input;
    WEIR_TRY(escape_key(join, record));
    weir_status status = keep(join, record, ++saved_of(step)->last_number);
    return status == WEIR_OK ? WEIR_SKIP : weir_step_fail(step, record, status);
}

static weir_status join_record(join_step *join, const weir_record *record,
                               weir_bookmark *bookmark) {
    weir_step *step = &join->step;
    /* The largest timestamp is taken as the one before it, since that time closes everything. */
    weir_record own = *record;
    own.timestamp_ms = weir_min(own.timestamp_ms, WEIR_END_OF_TIME - 1);
    own.old_value = WEIR_NULL;
    if (bookmark->next >= 0) {
        WEIR_TRY(escape_key(join, &own));
    } else {
        weir_status status = admit(join, &own);
        if (status != WEIR_SKIP) return status;
    }
    probe probing = {.join = join, .record = &own, .bookmark = bookmark};
    WEIR_TRY(match_partners(join, &probing));
    bool has_fate = bookmark->has_fate > 0;
    int64_t needed_ms = grace_needed(step, &probing);
    if (!needed_ms)
        return has_fate ? WEIR_OK : stay_unmatched(join, &own, saved_of(step)->last_number);
    if (has_fate) {
        weir_step_note_partly_late(step, needed_ms);
        return WEIR_OK;
    }
    weir_step_missed(step, own.key);
    return weir_step_reject_late(step, &own, needed_ms);
}

/* When the oldest waiting record finds a partner, `oldest_ms` is not updated, to spare a seek. This
 * makes it exact again. */
static weir_status refresh_oldest(join_step *join) {
    if (!join->has_matched_oldest || join->step.pending.held_ms == WEIR_END_OF_TIME) return WEIR_OK;
    join->has_matched_oldest = false;
    for (size_t side = LEFT; side <= RIGHT; side++) WEIR_TRY(find_oldest(join, side));
    note_held(join);
    return WEIR_OK;
}

static weir_status flush(weir_step *step) {
    join_step *join = (join_step *)step;
    for (size_t side = LEFT; side <= RIGHT; side++)
        WEIR_TRY(weir_join_buffer_flush(&join->buffers[side]));
    return refresh_oldest(join);
}

static weir_status fan_out(weir_step *step, weir_record *record, weir_bookmark *bookmark) {
    join_step *join = (join_step *)step;
    if (WEIR_RARE(is_restoring(join))) {
        /* The slice may be used up already, but each call must make some progress. */
        WEIR_TRY(restore_page(join));
        WEIR_TRY(restore_slice(join));
        if (is_restoring(join)) return WEIR_PAUSED;
    }
    int64_t cause_ms = weir_step_keep_order(step, &saved_of(step)->clock);
    weir_status status = join_record(join, record, bookmark);
    step->context->position_ms = cause_ms;
    return status == WEIR_OK && join->is_awaited ? refresh_oldest(join) : status;
}

static weir_status open_buffer(join_step *join, size_t side) {
    weir_step *step = &join->step;
    join_saved *saved = &join->saved;
    saved->closed_below_ms[side] = weir_max(saved->closed_below_ms[side], 0);
    saved->dropped_below_ms[side] = weir_max(saved->dropped_below_ms[side], 0);
    join->oldest_ms[side] = weir_max(saved->closed_below_ms[side], saved->dropped_below_ms[side]);
    const weir_join_buffer_setup setup = {.heap = step->context->heap,
                                          .firsts = weir_step_part(step, FIRSTS + side),
                                          .others = weir_step_part(step, OTHERS + side),
                                          .unmatched = weir_step_part(step, UNMATCHED + side),
                                          .journal = weir_step_part(step, JOURNAL + side),
                                          .segment_ms = saved->segment_ms,
                                          .closed_below_ms = saved->closed_below_ms[side],
                                          .dropped_below_ms = saved->dropped_below_ms[side],
                                          .max_timestamp_ms =
                                              weir_context_max_timestamp(step->context)};
    return weir_join_buffer_open(&join->buffers[side], &setup);
}

static weir_status open_step(weir_step *step) {
    join_step *join = (join_step *)step;
    const weir_join_options *config = config_of(step);
    join->escaped = weir_buf_on(step->context->heap);
    for (size_t i = 0; i < step->node->child_count; i++)
        join->is_awaited |= step->node->children[i].child->order.matters;
    if (saved_of(step)->segment_ms < 1) {
        int64_t span_ms = weir_time_add(config->before_ms, config->after_ms);
        saved_of(step)->segment_ms =
            weir_max(weir_max(span_ms, config->grace_ms / 4), MIN_SEGMENT_MS);
    }
    for (size_t side = LEFT; side <= RIGHT; side++) WEIR_TRY(open_buffer(join, side));
    do {
        WEIR_TRY(restore_page(join));
        WEIR_TRY(weir_step_make_room(step));
    } while (is_restoring(join) && !weir_kv_pool_is_pressed(step->context->pool));
    return WEIR_OK;
}

/* Raises `*time_ms` to the latest timestamp before the wall clock at which a record in the side's
 * journal has waited. */
static weir_status latest_past_in_journal(weir_step *step, size_t side, int64_t *time_ms) {
    weir_join_page page = {0};
    weir_status status;
    while ((status = weir_join_page_next(weir_step_part(step, JOURNAL + side), &page)) == WEIR_OK) {
        while (page.items.left) {
            weir_join_item item;
            WEIR_TRY(weir_join_page_read(&page, &item));
            if (item.is_waiting && item.place.timestamp_ms < step->context->wall_ms)
                *time_ms = weir_max(*time_ms, item.place.timestamp_ms);
        }
        WEIR_TRY(weir_step_make_room(step));
    }
    return status == WEIR_SKIP ? WEIR_OK : status;
}

static weir_status rewind_step(weir_step *step) {
    for (size_t side = LEFT; side <= RIGHT; side++) {
        int64_t *closed_ms = &saved_of(step)->closed_below_ms[side];
        if (*closed_ms != WEIR_NO_TIME) continue;
        WEIR_TRY(weir_step_latest_past(step, UNMATCHED + side, closed_ms));
        WEIR_TRY(latest_past_in_journal(step, side, closed_ms));
        ++*closed_ms;
    }
    return WEIR_OK;
}

static void close_step(weir_step *step) {
    join_step *join = (join_step *)step;
    weir_buf_release(&join->escaped);
    for (size_t side = LEFT; side <= RIGHT; side++) weir_join_buffer_release(&join->buffers[side]);
}

static weir_status recount(weir_step *step, int64_t *waiting) {
    const join_step *join = (join_step *)step;
    for (size_t side = LEFT; side <= RIGHT; side++) {
        *waiting += join->buffers[side].queue.waiting_count;
        WEIR_TRY(weir_count_entries(step, UNMATCHED + side, waiting));
    }
    return WEIR_OK;
}

const weir_operator weir_stream_join_operator = {.name = "stream-stream join",
                                                 .size = sizeof(join_step),
                                                 .saved = WEIR_SAVED(join_step),
                                                 .open = open_step,
                                                 .close = close_step,
                                                 .process = weir_backlog_process,
                                                 .fan_out = fan_out,
                                                 .advance = advance,
                                                 .flush = flush,
                                                 .rewind = rewind_step,
                                                 .recount = recount};

void weir_stream_join_parts(weir_kv_spec parts[WEIR_STREAM_JOIN_PARTS]) {
    for (size_t side = LEFT; side <= RIGHT; side++) {
        parts[FIRSTS + side] = (weir_kv_spec){.timed = true};
        parts[OTHERS + side] =
            (weir_kv_spec){.ordered = true, .timed = true, .suffix_bytes = WEIR_JOIN_PLACE_BYTES};
        parts[UNMATCHED + side] = (weir_kv_spec){.ordered = true, .timed = true};
        parts[JOURNAL + side] = (weir_kv_spec){.ordered = true, .timed = true, .optional = true};
    }
}
