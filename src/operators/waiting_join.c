/* A stream-table join in which a record that finds no row waits for one. It leaves when the row
 * comes, or as a miss when its wait is over. Later records of its key queue behind it, so that they
 * keep their order.
 *   J1. QUEUES has each key's waiting records in order of arrival, and they leave in that order.
 *       It maps (escaped key, number) to the time that the record's wait counts from, and the
 *       record.
 *   J2. That time is the record's timestamp, or that of the record ahead of it if that is later.
 *       So no record's wait ends before that of one ahead.
 *   J3. BY_TIME lists the same records, and maps (that time, number) to the key. An entry with
 *       the key (RETRY, position, number, row time) stands for a queue whose release was cut
 *       short by the end of a slice.
 *   J4. BEHIND has the key (timestamp, number) for each record whose timestamp is before that
 *       time. Clocks downstream must not pass these either.
 *   J5. A row from after the end of a record's wait does not match it. Otherwise the result
 *       would depend on whether other keys in the partition had moved the clock. */
#include "operators/clock.h"
#include "operators/input_frontier.h"
#include "operators/lookup.h"
#include "operators/lookup_join.h"

enum { QUEUES, BY_TIME, BEHIND };
enum { PREFIX = 1, ENTRY, KEY }; /* the scratch buffers; the first is the result's */
enum { RETRY = -1 };

typedef struct waiting_saved {
    weir_clock clock;
    int64_t last_number;    /* records are numbered as they come */
    int64_t first_since_ms; /* the first time in BY_TIME; WEIR_END_OF_TIME if it is empty */
} waiting_saved;

typedef struct waiting_step {
    weir_lookup_step lookup;
    waiting_saved saved;
} waiting_step;

static waiting_saved *saved_of(weir_step *step) {
    return &((waiting_step *)step)->saved;
}

static weir_bytes time_key(uint8_t key[16], int64_t time_ms, int64_t number) {
    weir_put_i64(key, (int64_t)((uint64_t)time_ms + 1));
    weir_put_i64(key + 8, number);
    return weir_bytes_of(key, 16);
}

static int64_t time_of(weir_bytes key) {
    return (int64_t)((uint64_t)weir_get_i64(key.data) - 1);
}

/* What lets a key's records go. */
typedef struct cause {
    int64_t position_ms;
    /* The timestamp of the update that brought the row, or WEIR_NO_TIME. A derived table's lookup
     * may give an earlier one, such as that of one side of a join. */
    int64_t row_ms;
} cause;

enum { RETRY_KEY_SIZE = 32 };

/* Release 0.1 wrote the number alone, which reads as a position before any record's own. */
static cause cause_of_retry(weir_bytes key) {
    return (cause){weir_get_i64(key.data + 8),
                   key.size == RETRY_KEY_SIZE ? weir_get_i64(key.data + 24) : WEIR_NO_TIME};
}

static weir_status put_off(weir_step *step, weir_bytes key, cause by, int64_t number) {
    uint8_t retry[RETRY_KEY_SIZE];
    int64_t position_ms = weir_max(by.position_ms, 0);
    time_key(retry, RETRY, position_ms);
    weir_put_i64(retry + 16, number);
    weir_put_i64(retry + 24, by.row_ms);
    step->pending.owed_ms = weir_min(step->pending.owed_ms, position_ms);
    return weir_kv_put(weir_step_part(step, BY_TIME), weir_bytes_of(retry, sizeof retry), key,
                       WEIR_NULL);
}

static weir_status queue_prefix(weir_step *step, weir_bytes key, weir_bytes *prefix) {
    weir_buf *buf = &step->scratch[PREFIX];
    weir_buf_reset(buf);
    WEIR_TRY(weir_buf_add_escaped(buf, key));
    *prefix = weir_buf_bytes(buf);
    return WEIR_OK;
}

static weir_status first_time(weir_step *step, size_t part, weir_entry *first, int64_t *time_ms) {
    WEIR_TRY(
        weir_kv_seek(weir_step_part(step, part), WEIR_AT_OR_AFTER, WEIR_NULL, WEIR_EMPTY, first));
    if (first->key.data && first->key.size < 16) return WEIR_CORRUPT;
    *time_ms = first->key.data ? time_of(first->key) : WEIR_END_OF_TIME;
    return WEIR_OK;
}

/* The time on the clock at which a record that has waited since `since_ms` gives up. */
static int64_t end_of_wait(const weir_step *step, int64_t since_ms) {
    const weir_join_options *config = step->node->config;
    return weir_time_add(weir_time_add(since_ms, config->wait_ms), 1);
}

static weir_status find_oldest(weir_step *step, weir_entry *first) {
    int64_t oldest_ms;
    WEIR_TRY(first_time(step, BEHIND, first, &oldest_ms));
    WEIR_TRY(first_time(step, BY_TIME, first, &saved_of(step)->first_since_ms));
    oldest_ms = weir_min(oldest_ms, saved_of(step)->first_since_ms);
    step->context->wants_advance |=
        oldest_ms > step->pending.held_ms; /* clocks downstream may go on */
    step->pending.held_ms = oldest_ms;
    int64_t since_ms = saved_of(step)->first_since_ms;
    step->pending.due_ms = since_ms == RETRY ? WEIR_NO_TIME : end_of_wait(step, since_ms);
    step->pending.owed_ms =
        since_ms == RETRY ? cause_of_retry(first->key).position_ms : WEIR_END_OF_TIME;
    return WEIR_OK;
}

/* Sends records from the front of a key's queue for as long as they find a row, or have waited
 * since before `expired_ms`. One that was only queued behind another gets the position
 * the cause's position, or the position at which that other gave up. */
static weir_status release(weir_step *step, weir_bytes key, int64_t expired_ms, cause by) {
    const weir_join_options *config = step->node->config;
    weir_kv *queues = weir_step_part(step, QUEUES);
    weir_kv *by_time = weir_step_part(step, BY_TIME);
    uint8_t listed[16];
    weir_bytes prefix;
    WEIR_TRY(queue_prefix(step, key, &prefix));
    for (;;) {
        weir_entry front;
        WEIR_TRY(weir_kv_seek(queues, WEIR_AT_OR_AFTER, WEIR_NULL, prefix, &front));
        if (!front.key.data) return WEIR_OK;
        int64_t number = weir_get_i64(front.key.data + front.key.size - 8);
        WEIR_TRY(weir_buf_assign(&step->scratch[ENTRY], front.value));
        weir_reader reader = weir_reader_of(weir_buf_bytes(&step->scratch[ENTRY]));
        int64_t since_ms = weir_read_i64(&reader);
        weir_record record;
        weir_row row;
        WEIR_TRY(weir_record_unpack(&reader, step->context->origins, &record));
        weir_status found = weir_step_lookup(step, 1, &record, record.timestamp_ms, &row);
        bool may_wait = since_ms >= expired_ms && expired_ms != WEIR_END_OF_TIME;
        if (found == WEIR_OK && !row.value.data && !row.expired && may_wait) return WEIR_OK;
        if (!weir_step_may_continue(step)) return put_off(step, key, by, number);
        WEIR_TRY(weir_kv_delete(queues, front.key));
        WEIR_TRY(weir_kv_delete(by_time, time_key(listed, since_ms, number)));
        if (record.timestamp_ms < since_ms)
            WEIR_TRY(weir_kv_delete(weir_step_part(step, BEHIND),
                                    time_key(listed, record.timestamp_ms, number)));
        weir_step_end_wait(step);
        if (found == WEIR_OK) row.timestamp_ms = weir_max(row.timestamp_ms, by.row_ms);
        if (found == WEIR_OK && row.value.data &&
            weir_time_sub(row.timestamp_ms, since_ms) > config->wait_ms) {
            weir_lookup_note_later_row(step, row.timestamp_ms - record.timestamp_ms);
            row.value = WEIR_NULL; /* J5 */
        }
        step->warned = false;
        int64_t cause_ms = step->context->position_ms;
        bool gives_up = found == WEIR_OK && !row.value.data && !row.expired;
        step->context->position_ms = weir_max(by.position_ms, record.timestamp_ms);
        if (gives_up) weir_step_begin_due(step, end_of_wait(step, since_ms));
        if (gives_up && !may_wait) by.position_ms = step->context->position_ms;
        WEIR_TRY(found == WEIR_OK ? weir_lookup_conclude(step, &record, &row)
                                  : weir_step_fail(step, &record, found));
        step->context->position_ms = cause_ms;
    }
}

/* Records that have waited since before this time give up: both the stream and the table have
 * passed the end of their wait. */
static int64_t expired_before(weir_step *step, int64_t timestamp_ms) {
    const weir_join_options *config = step->node->config;
    int64_t now_ms = weir_clock_tick(step, &saved_of(step)->clock, timestamp_ms);
    weir_frontier table = weir_input_frontier(step, 1);
    /* An update that has left the table may still be waiting in the step's own reorder buffer. */
    if (step->reorder) table.clock_ms = weir_min(table.clock_ms, step->pending.buffered.clock_ms);
    now_ms = weir_min(now_ms, weir_min(table.position_ms, table.clock_ms));
    return now_ms == WEIR_END_OF_TIME ? now_ms
                                      : weir_max(weir_time_sub(now_ms, config->wait_ms), 0);
}

static weir_status expire(weir_step *step, int64_t timestamp_ms) {
    int64_t expired_ms = expired_before(step, timestamp_ms);
    if (saved_of(step)->first_since_ms >= expired_ms && expired_ms != WEIR_END_OF_TIME)
        return WEIR_OK;
    for (;;) {
        weir_entry first;
        WEIR_TRY(find_oldest(step, &first));
        if (!first.key.data || step->context->slice.unfinished) return WEIR_OK;
        if (saved_of(step)->first_since_ms >= expired_ms && expired_ms != WEIR_END_OF_TIME)
            return WEIR_OK;
        int64_t since_ms = saved_of(step)->first_since_ms;
        WEIR_TRY(weir_buf_assign(&step->scratch[KEY], first.value));
        /* No further than this record's time, so that keys give up in order of time. */
        cause by =
            since_ms == RETRY
                ? cause_of_retry(first.key)
                : (cause){weir_step_position_at(step, end_of_wait(step, since_ms)), WEIR_NO_TIME};
        if (since_ms == RETRY) WEIR_TRY(weir_kv_delete(weir_step_part(step, BY_TIME), first.key));
        WEIR_TRY(
            release(step, weir_buf_bytes(&step->scratch[KEY]), weir_time_add(since_ms, 1), by));
    }
}

static weir_status advance(weir_step *step) {
    return expire(step, WEIR_NO_TIME);
}

static weir_status enqueue(weir_step *step, const weir_record *record, weir_bytes key,
                           int64_t since_ms) {
    assert(since_ms >= record->timestamp_ms); /* J2, J4 */
    weir_buf *entry = &step->scratch[ENTRY];
    int64_t number = ++saved_of(step)->last_number;
    weir_bytes prefix;
    uint8_t listed[16];
    weir_buf_reset(entry);
    weir_buf_add_i64(entry, since_ms);
    WEIR_TRY(weir_record_pack(entry, record));
    WEIR_TRY(queue_prefix(step, key, &prefix));
    WEIR_TRY(weir_buf_add_i64(&step->scratch[PREFIX], number));
    WEIR_TRY(weir_kv_put(weir_step_part(step, QUEUES), weir_buf_bytes(&step->scratch[PREFIX]),
                         weir_buf_bytes(entry), WEIR_NULL));
    step->pending.held_ms = weir_min(step->pending.held_ms, record->timestamp_ms);
    step->pending.due_ms = weir_min(step->pending.due_ms, end_of_wait(step, since_ms));
    saved_of(step)->first_since_ms = weir_min(saved_of(step)->first_since_ms, since_ms);
    if (record->timestamp_ms < since_ms)
        WEIR_TRY(weir_kv_put(weir_step_part(step, BEHIND),
                             time_key(listed, record->timestamp_ms, number), WEIR_NULL, WEIR_NULL));
    return weir_kv_put(weir_step_part(step, BY_TIME), time_key(listed, since_ms, number), key,
                       WEIR_NULL);
}

/* With a versioned table, a record may find its row while earlier records of its key still wait for
 * theirs. If their wait ended before its timestamp, they give up now, even though a limit may be
 * keeping the clock back. Otherwise it would have to queue behind them. */
static weir_status pass_expired(weir_step *step, const weir_record *record) {
    const weir_join_options *config = step->node->config;
    weir_row row;
    weir_bytes key;
    weir_entry first;
    weir_status status = weir_step_lookup(step, 1, record, record->timestamp_ms, &row);
    if (status != WEIR_OK || !row.value.data) return status == WEIR_FAILED ? WEIR_OK : status;
    WEIR_TRY(weir_step_key(step, record, &key));
    WEIR_TRY(release(step, key, weir_max(record->timestamp_ms - config->wait_ms, 0),
                     (cause){step->context->position_ms, WEIR_NO_TIME}));
    return find_oldest(step, &first);
}

static weir_status join_or_wait(weir_step *step, const weir_record *record) {
    weir_entry last = {0};
    weir_bytes key;
    WEIR_TRY(weir_step_key(step, record, &key));
    if (step->counts.waiting) {
        weir_bytes prefix;
        WEIR_TRY(queue_prefix(step, key, &prefix));
        WEIR_TRY(weir_kv_seek(weir_step_part(step, QUEUES), WEIR_AT_OR_BEFORE, WEIR_NULL, prefix,
                              &last));
    }
    int64_t since_ms = record->timestamp_ms;
    weir_status status = WEIR_OK;
    if (last.key.data) {
        if (last.value.size < 8) return WEIR_CORRUPT;
        since_ms = weir_max(since_ms, weir_get_i64(last.value.data));
    } else {
        weir_row row;
        status = weir_step_lookup(step, 1, record, record->timestamp_ms, &row);
        bool is_over = since_ms < expired_before(step, WEIR_NO_TIME);
        if (status == WEIR_OK && (row.value.data || row.expired || is_over))
            return weir_lookup_conclude(step, record, &row);
    }
    if (status == WEIR_OK) status = enqueue(step, record, key, since_ms);
    return status == WEIR_OK ? weir_step_wait(step, record) : weir_step_fail(step, record, status);
}

static weir_status take_record(weir_step *step, weir_record *record) {
    weir_status status = weir_lookup_screen(step, record);
    if (status == WEIR_SKIP) {
        WEIR_TRY(expire(step, record->timestamp_ms));
        if (step->counts.waiting && step->node->parents[1]->output.is_versioned)
            WEIR_TRY(pass_expired(step, record));
        return join_or_wait(step, record);
    }
    if (status != WEIR_OK || record->input == 0 || !step->counts.waiting) return status;
    int64_t waiting = step->counts.waiting;
    weir_bytes key;
    WEIR_TRY(weir_step_key(step, record, &key));
    /* A versioned table gives each record the version of its own time, whatever this update is. */
    bool is_versioned = step->node->parents[1]->output.is_versioned;
    WEIR_TRY(release(
        step, key, 0,
        (cause){step->context->position_ms, is_versioned ? WEIR_NO_TIME : record->timestamp_ms}));
    weir_entry first;
    bool unchanged = waiting == step->counts.waiting && !step->context->slice.unfinished;
    return unchanged ? WEIR_OK : find_oldest(step, &first);
}

static weir_status process(weir_step *step, weir_record *record) {
    int64_t cause_ms = weir_step_keep_order(step, &saved_of(step)->clock);
    weir_status status = take_record(step, record);
    step->context->position_ms = cause_ms;
    return status;
}

static weir_status open_step(weir_step *step) {
    weir_entry first;
    return find_oldest(step, &first);
}

const weir_operator weir_waiting_join_operator = {.name = "waiting join",
                                                  .size = sizeof(waiting_step),
                                                  .saved = WEIR_SAVED(waiting_step),
                                                  .open = open_step,
                                                  .process = process,
                                                  .advance = advance,
                                                  .recount = weir_step_recount};
