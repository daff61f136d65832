/* The two parts of the step's state:
 *
 *   held    key and window        -> its time in the queue, and the last update, packed. The
 *                                    update's old value is the value that was last sent
 *   queue   time, key and window  -> nothing */
#include "operators/suppress.h"

#include "operators/clock.h"
#include "operators/lookup.h"

#include <inttypes.h>

enum { TIME_SIZE = 8 };

enum { ENTRY, PLACE, RELEASED, LOOKUP }; /* the scratch buffers */

typedef struct suppress_saved {
    weir_clock clock;
    int64_t first_ms;       /* the queue's first time, or WEIR_NO_TIME if it is empty */
    int64_t lag_ms;         /* no held update's timestamp is further before its time in the queue */
    int64_t records, bytes; /* of the held updates */
} suppress_saved;

typedef struct suppress_step {
    weir_step step;
    suppress_saved saved;
} suppress_step;

static suppress_saved *saved_of(weir_step *step) {
    return &((suppress_step *)step)->saved;
}

static int64_t weight_of(const weir_record *update) {
    return (int64_t)(update->key.size + update->value.size + update->old_value.size +
                     update->headers.size);
}

static void set_held(weir_step *step) {
    const weir_suppression *config = step->node->config;
    suppress_saved *saved = saved_of(step);
    if (saved->first_ms == WEIR_NO_TIME) saved->lag_ms = 0;
    step->pending.held_ms = saved->first_ms == WEIR_NO_TIME
                                ? WEIR_END_OF_TIME
                                : weir_max(saved->first_ms - saved->lag_ms, 0);
    step->pending.due_ms = saved->first_ms == WEIR_NO_TIME
                               ? WEIR_END_OF_TIME
                               : weir_time_add(saved->first_ms, config->hold_ms);
}

static weir_status open_step(weir_step *step) {
    suppress_saved *saved = saved_of(step);
    saved->records = weir_max(saved->records, 0);
    saved->bytes = weir_max(saved->bytes, 0);
    set_held(step);
    return WEIR_OK;
}

/* An entry is its time in the queue, then the update. */
static weir_status unpack(const weir_step *step, weir_bytes entry, int64_t *time_ms,
                          weir_record *update) {
    weir_reader reader = weir_reader_of(entry);
    *time_ms = weir_read_i64(&reader);
    return weir_record_unpack(&reader, step->context->origins, update);
}

/* ---- Releasing ---- */

static bool is_full(weir_step *step) {
    const weir_suppression *config = step->node->config;
    return saved_of(step)->records > config->max_records ||
           saved_of(step)->bytes > config->max_bytes;
}

static bool must_release(weir_step *step) {
    const weir_suppression *config = step->node->config;
    const suppress_saved *saved = saved_of(step);
    if (saved->first_ms == WEIR_NO_TIME) return false;
    return saved->clock.now_ms == WEIR_END_OF_TIME ||
           saved->first_ms <= weir_time_sub(saved->clock.now_ms, config->hold_ms) ||
           (config->emits_early && is_full(step));
}

static weir_status peek(weir_step *step, weir_bytes after, weir_entry *first) {
    WEIR_TRY(weir_kv_seek(weir_step_part(step, WEIR_SUPPRESS_QUEUE), WEIR_AFTER, after, WEIR_NULL,
                          first));
    if (first->key.data && first->key.size < TIME_SIZE) return WEIR_CORRUPT;
    saved_of(step)->first_ms = first->key.data ? weir_get_i64(first->key.data) : WEIR_NO_TIME;
    return WEIR_OK;
}

/* Takes the update at that place in the queue out of the state. */
static weir_status take(weir_step *step, weir_bytes place, weir_record *update) {
    weir_kv *held = weir_step_part(step, WEIR_SUPPRESS_HELD);
    weir_bytes key = weir_bytes_after(place, TIME_SIZE);
    weir_bytes entry;
    int64_t time_ms;
    WEIR_TRY(weir_kv_get(held, key, &entry));
    WEIR_TRY(weir_buf_assign(&step->scratch[RELEASED], entry));
    WEIR_TRY(unpack(step, weir_buf_bytes(&step->scratch[RELEASED]), &time_ms, update));
    saved_of(step)->records--;
    saved_of(step)->bytes -= weight_of(update);
    WEIR_TRY(weir_kv_delete(held, key));
    return weir_kv_delete(weir_step_part(step, WEIR_SUPPRESS_QUEUE), place);
}

static weir_status send(weir_step *step, weir_record *update) {
    const weir_suppression *config = step->node->config;
    weir_step_end_wait(step);
    if (config->until_close && !update->value.data) return weir_step_absorb(step, update);
    WEIR_TRY(weir_step_pass(step, update));
    if (!step->node->table.sends_old) update->old_value = WEIR_NULL;
    return weir_step_forward(step, update);
}

static weir_status release(weir_step *step) {
    /* Seeking from the first time steps over none of the deletes before it. */
    weir_buf *place = &step->scratch[PLACE];
    weir_buf_reset(place);
    WEIR_TRY(weir_buf_add_i64(place, saved_of(step)->first_ms));
    weir_entry first;
    WEIR_TRY(weir_kv_seek(weir_step_part(step, WEIR_SUPPRESS_QUEUE), WEIR_AT_OR_AFTER,
                          weir_buf_bytes(place), WEIR_NULL, &first));
    if (first.key.size < TIME_SIZE) return WEIR_CORRUPT;
    while (must_release(step) && weir_step_may_continue(step)) {
        weir_record update;
        WEIR_TRY(weir_buf_assign(place, first.key));
        WEIR_TRY(take(step, weir_buf_bytes(place), &update));
        /* An update that a full buffer lets go early has the position of the one that filled it. */
        bool is_due = step->pending.due_ms <= saved_of(step)->clock.now_ms;
        int64_t cause_ms = step->context->position_ms;
        if (is_due) weir_step_begin_due(step, step->pending.due_ms);
        WEIR_TRY(send(step, &update));
        step->context->position_ms = cause_ms;
        WEIR_TRY(peek(step, weir_buf_bytes(place), &first));
        set_held(step);
    }
    return WEIR_OK;
}

static weir_status settle(weir_step *step, int64_t timestamp_ms) {
    weir_clock_tick(step, &saved_of(step)->clock, timestamp_ms);
    if (must_release(step)) WEIR_TRY(release(step));
    if (!is_full(step) || must_release(step)) return WEIR_OK;
    return weir_step_stop(step, WEIR_TOO_LARGE,
                          "its buffer is full, with %" PRId64 " keys of %" PRId64
                          " bytes; raise `max_records` or `max_bytes`",
                          saved_of(step)->records, saved_of(step)->bytes);
}

static weir_status advance(weir_step *step) {
    return settle(step, WEIR_NO_TIME);
}

/* ---- Holding ---- */

static weir_status enqueue(weir_step *step, weir_bytes key, int64_t time_ms) {
    suppress_saved *saved = saved_of(step);
    weir_buf *place = &step->scratch[PLACE];
    weir_buf_reset(place);
    weir_buf_add_i64(place, time_ms);
    WEIR_TRY(weir_buf_add(place, key));
    saved->records++;
    if (saved->first_ms == WEIR_NO_TIME || time_ms < saved->first_ms) saved->first_ms = time_ms;
    return weir_kv_put(weir_step_part(step, WEIR_SUPPRESS_QUEUE), weir_buf_bytes(place), WEIR_NULL,
                       WEIR_NULL);
}

static weir_status hold(weir_step *step, const weir_record *record) {
    const weir_suppression *config = step->node->config;
    suppress_saved *saved = saved_of(step);
    weir_kv *held = weir_step_part(step, WEIR_SUPPRESS_HELD);
    weir_bytes key, stored;
    WEIR_TRY(weir_step_key(step, record, &key));
    WEIR_TRY(weir_kv_get(held, key, &stored));

    weir_record update = *record, replaced;
    int64_t time_ms = config->until_close ? record->window_end_ms : record->timestamp_ms;
    if (stored.data) {
        WEIR_TRY(unpack(step, stored, &time_ms, &replaced));
        update.old_value = replaced.old_value;
    }
    weir_buf *entry = &step->scratch[ENTRY];
    weir_buf_reset(entry);
    weir_buf_add_i64(entry, time_ms);
    WEIR_TRY(weir_record_pack(entry, &update));
    if (!weir_kv_fits(held, key.size, entry->size))
        return weir_step_fail(step, record, WEIR_TOO_LARGE);

    if (stored.data) {
        saved->bytes -= weight_of(&replaced);
        weir_step_end_wait(step);
        WEIR_TRY(weir_step_absorb(step, &replaced));
    } else {
        WEIR_TRY(enqueue(step, key, time_ms));
    }
    saved->bytes += weight_of(&update);
    saved->lag_ms = weir_max(saved->lag_ms, time_ms - record->timestamp_ms);
    set_held(step);
    WEIR_TRY(weir_kv_put(held, key, weir_buf_bytes(entry), WEIR_NULL));
    return weir_step_wait(step, record);
}

static weir_status process(weir_step *step, weir_record *record) {
    WEIR_TRY(hold(step, record));
    return settle(step, record->timestamp_ms);
}

/* A held key has the value last sent, of unknown time. Any other has the parent's. */
static weir_status lookup(weir_step *step, const weir_record *at, int64_t as_of_ms, weir_row *row) {
    weir_buf *key = &step->scratch[LOOKUP];
    weir_bytes stored = WEIR_NULL;
    weir_buf_assign(key, at->key);
    WEIR_TRY(weir_record_add_window(key, at, step->node->output.windowing.kind));
    if (at->key.data)
        WEIR_TRY(
            weir_kv_get(weir_step_part(step, WEIR_SUPPRESS_HELD), weir_buf_bytes(key), &stored));
    if (!stored.data) return weir_step_lookup(step, 0, at, as_of_ms, row);
    weir_record update;
    int64_t time_ms;
    WEIR_TRY(unpack(step, stored, &time_ms, &update));
    *row = (weir_row){.value = update.old_value, .timestamp_ms = WEIR_NO_TIME};
    return WEIR_OK;
}

const weir_operator weir_suppress_operator = {.name = "suppress",
                                              .size = sizeof(suppress_step),
                                              .saved = WEIR_SAVED(suppress_step),
                                              .open = open_step,
                                              .process = process,
                                              .advance = advance,
                                              .lookup = lookup,
                                              .recount = weir_step_recount};
