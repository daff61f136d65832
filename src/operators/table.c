#include "operators/table.h"

#include "operators/clock.h"
#include "operators/future.h"
#include "operators/input_frontier.h"
#include "operators/reorder.h"

enum { ROWS, BY_TIME }; /* the parts; only a table with a TTL has the second */

typedef struct table_saved {
    weir_clock clock;      /* by which rows age, if it has a TTL */
    int64_t notes_origins; /* 1 once it has begun to note where each key's update came from */
} table_saved;

typedef struct table_step {
    weir_prunable_step prunable;
    int64_t oldest_ms; /* no row of a table with a TTL is older */
    table_saved saved;
} table_step;

static table_saved *saved_of(weir_step *step) {
    return &((table_step *)step)->saved;
}

static weir_status time_key(weir_step *step, int64_t timestamp_ms, weir_bytes key,
                            weir_bytes *out) {
    weir_buf *buf = &step->scratch[0];
    weir_buf_reset(buf);
    weir_buf_add_i64(buf, timestamp_ms);
    WEIR_TRY(weir_buf_add(buf, key));
    *out = weir_buf_bytes(buf);
    return WEIR_OK;
}

/* The end of the input expires no row, so from then on nothing must wait for one. */
static void set_oldest(weir_step *step, int64_t oldest_ms) {
    const weir_table_config *config = step->node->config;
    ((table_step *)step)->oldest_ms = oldest_ms;
    if (!step->node->order.hold_ms) return;
    bool has_ended = weir_input_frontier(step, 0).position_ms == WEIR_END_OF_TIME;
    step->pending.held_ms = step->pending.due_ms =
        has_ended ? WEIR_END_OF_TIME : weir_time_add(oldest_ms, config->ttl_ms);
}

static weir_status relist(weir_step *step, weir_bytes key, int64_t old_ms, int64_t new_ms) {
    table_step *table = (table_step *)step;
    weir_kv *by_time = weir_step_part(step, BY_TIME);
    weir_bytes at;
    if (old_ms >= 0) {
        WEIR_TRY(time_key(step, old_ms, key, &at));
        WEIR_TRY(weir_kv_delete(by_time, at));
    }
    if (new_ms < 0) return WEIR_OK;
    set_oldest(step, weir_min(table->oldest_ms, new_ms));
    WEIR_TRY(time_key(step, new_ms, key, &at));
    return weir_kv_put(by_time, at, WEIR_NULL, WEIR_NULL);
}

/* Stores an update in a table that has a TTL, or in which the newest row wins. Both must read the
 * old row first. Returns WEIR_SKIP if that row is newer and stays. */
static weir_status replace_row(weir_step *step, weir_record *update) {
    const weir_table_config *config = step->node->config;
    weir_kv *rows = weir_step_part(step, ROWS);
    weir_bytes key;
    weir_row old;
    WEIR_TRY(weir_step_key(step, update, &key));
    WEIR_TRY(weir_rows_get(rows, key, &old));
    if (config->newest_wins && old.timestamp_ms > update->timestamp_ms &&
        !weir_step_distrusts(step, old.timestamp_ms, update->timestamp_ms))
        return WEIR_SKIP;
    if (step->node->table.sends_old) {
        WEIR_TRY(weir_buf_assign(&step->scratch[3], old.value));
        update->old_value = weir_buf_bytes(&step->scratch[3]);
    }
    bool stays = update->value.data || config->newest_wins;
    WEIR_TRY(stays ? weir_rows_remember(rows, key, update->value, update->timestamp_ms)
                   : weir_kv_delete(rows, key));
    if (!config->ttl_ms) return WEIR_OK;
    return relist(step, key, old.timestamp_ms, stays ? update->timestamp_ms : WEIR_NO_TIME);
}

/* ---- A source whose keys lie in several partitions ----
 *
 * Offsets order a key's updates only within one partition. Between two partitions, the later
 * timestamp wins. So once the source is known to have strays, the step's last part notes where each
 * key's latest update came from. A key without such a note had its row from its home partition. */

typedef struct origin {
    int64_t partition;
    int64_t timestamp_ms;
    int64_t written_ms; /* the timestamp of its message, or WEIR_NO_TIME if that is not known */
} origin;

/* Updates are compared by timestamp, and by when their messages were written if that is a tie. The
 * time of writing also decides if either update has no other time. That is so for a tombstone among
 * rows whose timestamp comes from a column. */
static bool is_earlier(origin a, origin b) {
    bool by_writing = a.timestamp_ms == b.timestamp_ms || a.timestamp_ms == a.written_ms ||
                      b.timestamp_ms == b.written_ms;
    return by_writing && a.written_ms >= 0 && b.written_ms >= 0 && a.written_ms != b.written_ms
               ? a.written_ms < b.written_ms
               : a.timestamp_ms < b.timestamp_ms;
}

static weir_kv *origins_of(const weir_step *step) {
    const weir_state_spec *spec = &step->node->state;
    bool has_origins = spec->part_count && spec->parts[spec->part_count - 1].optional;
    return has_origins ? weir_step_part(step, spec->part_count - 1) : NULL;
}

static weir_status find_origin(weir_step *step, weir_kv *origins, weir_bytes key, origin *last) {
    weir_bytes entry;
    WEIR_TRY(weir_kv_get(origins, key, &entry));
    if (!entry.data) {
        weir_row row;
        WEIR_TRY(weir_rows_get(weir_step_part(step, ROWS), key, &row));
        *last = (origin){step->context->message.home, row.timestamp_ms, WEIR_NO_TIME};
        return WEIR_OK;
    }
    weir_reader reader = weir_reader_of(entry);
    last->partition = weir_read_i64(&reader);
    last->timestamp_ms = weir_read_i64(&reader);
    last->written_ms = weir_read_i64(&reader);
    return reader.bad ? WEIR_CORRUPT : WEIR_OK;
}

/* WEIR_SKIP if the key has had a later update from another partition. */
static weir_status note_origin(weir_step *step, weir_kv *origins, const weir_record *update) {
    const origin next = {update->partition, update->timestamp_ms,
                         step->context->message.written_ms};
    weir_bytes key;
    origin last;
    saved_of(step)->notes_origins = 1;
    WEIR_TRY(weir_step_key(step, update, &key));
    WEIR_TRY(find_origin(step, origins, key, &last));
    if (last.partition != next.partition && is_earlier(next, last) &&
        !weir_step_distrusts(step, last.timestamp_ms, next.timestamp_ms))
        return WEIR_SKIP;
    /* Every instance holds a global table whole, so it spares the entries that say nothing new. */
    bool is_usual = next.partition == step->context->message.home &&
                    last.partition == next.partition && last.written_ms < 0;
    if (step->node->is_global && is_usual && update->value.data) return WEIR_OK;
    uint8_t entry[sizeof next];
    weir_put_i64(entry, next.partition);
    weir_put_i64(entry + 8, next.timestamp_ms);
    weir_put_i64(entry + 16, next.written_ms);
    return weir_kv_put(origins, key, weir_bytes_of(entry, sizeof entry), WEIR_NULL);
}

static weir_status process(weir_step *step, weir_record *record) {
    const weir_table_config *config = step->node->config;
    if (!record->key.data) return weir_step_reject(step, record, WEIR_REASON_NULL_KEY, NULL);
    weir_record update = weir_record_as_update(record);
    weir_status status = WEIR_OK;
    if (WEIR_RARE(step->context->has_strays || saved_of(step)->notes_origins > 0 ||
                  step->node->is_global) &&
        origins_of(step))
        status = note_origin(step, origins_of(step), &update);
    if (status == WEIR_OK && (config->ttl_ms || config->newest_wins))
        status = replace_row(step, &update);
    else if (status == WEIR_OK && step->node->table.is_stored)
        status = weir_rows_update(step, &update);
    if (status == WEIR_SKIP) return weir_step_absorb(step, record);
    if (status != WEIR_OK) return weir_step_fail(step, record, status);
    if (step->node->is_global) return weir_step_absorb(step, record);
    WEIR_TRY(weir_step_pass(step, record));
    return weir_step_forward(step, &update);
}

static weir_status expire_row(weir_step *step, weir_bytes listed, int64_t due_ms) {
    const weir_windowing *windowing = &step->node->output.windowing;
    WEIR_TRY(weir_buf_assign(&step->scratch[1], listed));
    WEIR_TRY(weir_kv_delete(weir_step_part(step, BY_TIME), listed));
    weir_record removal = weir_record_blank(due_ms);
    removal.key = weir_bytes_after(weir_buf_bytes(&step->scratch[1]), 8);
    weir_row old;
    WEIR_TRY(weir_rows_get(weir_step_part(step, ROWS), removal.key, &old));
    WEIR_TRY(weir_buf_assign(&step->scratch[3], old.value));
    WEIR_TRY(weir_kv_delete(weir_step_part(step, ROWS), removal.key));
    if (origins_of(step)) WEIR_TRY(weir_kv_delete(origins_of(step), removal.key));
    if (!old.value.data || step->node->is_global) return WEIR_OK;
    if (step->node->table.sends_old) removal.old_value = weir_buf_bytes(&step->scratch[3]);
    if (windowing->kind != WEIR_WINDOW_NONE)
        weir_record_take_window(&removal, windowing->kind, windowing->size_ms);
    return weir_step_forward(step, &removal);
}

/* Rows age by the task's time, so that they expire while only a joined stream is moving. No limit
 * on clocks applies, since a delete makes nothing late, and must go before the updates that follow
 * it. It waits only for earlier updates that are still to come. */
static int64_t age_rows(weir_step *step) {
    int64_t now_ms = weir_max(step->context->time_ms, step->floor_ms);
    if (step->node->order.hold_ms) {
        weir_frontier input = weir_input_frontier(step, 0);
        int64_t next_ms = weir_frontier_earliest(&input);
        if (step->reorder) next_ms = weir_min(next_ms, step->reorder->first_ms);
        now_ms = weir_min(now_ms, next_ms);
    }
    weir_clock *clock = &saved_of(step)->clock;
    return clock->seen_ms = clock->now_ms = weir_max(clock->now_ms, now_ms);
}

static weir_status advance(weir_step *step) {
    const weir_table_config *config = step->node->config;
    table_step *table = (table_step *)step;
    /* Where the newest wins, a delete that is newer than its row could hide the key's next row. */
    bool newest_wins = config->newest_wins || saved_of(step)->notes_origins > 0;
    WEIR_TRY(weir_prune(step, newest_wins ? WEIR_NO_TIME : step->context->time_ms));
    if (!config->ttl_ms) return WEIR_OK;
    int64_t horizon_ms = weir_time_sub(age_rows(step), config->ttl_ms);
    set_oldest(step, table->oldest_ms);
    while (table->oldest_ms <= horizon_ms) {
        weir_entry first;
        WEIR_TRY(weir_kv_seek(weir_step_part(step, BY_TIME), WEIR_AT_OR_AFTER, WEIR_NULL,
                              WEIR_EMPTY, &first));
        set_oldest(step, first.key.size < 8 ? WEIR_END_OF_TIME : weir_get_i64(first.key.data));
        if (table->oldest_ms > horizon_ms || !weir_step_may_continue(step)) break;
        int64_t cause_ms = weir_step_begin_due(step, table->oldest_ms + config->ttl_ms);
        WEIR_TRY(expire_row(step, first.key, table->oldest_ms + config->ttl_ms));
        step->context->position_ms = cause_ms;
    }
    return WEIR_OK;
}

static weir_status lookup(weir_step *step, const weir_record *at, int64_t as_of_ms, weir_row *row) {
    const weir_table_config *config = step->node->config;
    WEIR_TRY(weir_rows_lookup(step, at, as_of_ms, row));
    if (!config->ttl_ms) return WEIR_OK;
    /* A stream must not meet a row whose delete is due, but not yet sent. */
    int64_t now_ms = saved_of(step)->clock.now_ms;
    if (as_of_ms != WEIR_END_OF_TIME &&
        row->timestamp_ms <= weir_max(now_ms, as_of_ms) - config->ttl_ms)
        row->value = WEIR_NULL;
    return WEIR_OK;
}

const weir_operator weir_table_operator = {.name = "table",
                                           .size = sizeof(table_step),
                                           .saved = WEIR_SAVED(table_step),
                                           .process = process,
                                           .advance = advance,
                                           .lookup = lookup};
