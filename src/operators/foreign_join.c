/* The join of two tables on a foreign key. The two rows lie in different partitions, so, as in
 * Kafka Streams, the left row subscribes to the right one:
 *
 *   left table -> request -> hop -> reply -> hop -> result
 *                                     ^
 *                                right table
 *
 * The request step turns each left update into a request, whose key is the foreign key. Its value
 * has an instruction, the left partition, a hash of the left row, and the left key.
 *
 * The reply step keeps the subscriptions. It answers each request, and each subscriber of a right
 * row that changes. A reply has the left key as its key. Its value has the left partition, the
 * hash, an answer, the foreign key and the right row.
 *
 * The result step joins the reply with the left row. If the hash is not that of the current left
 * row, the reply is stale and is absorbed, because a later request is on its way. */
#include "operators/join.h"

#include "base/hash.h"
#include "operators/future.h"
#include "operators/lookup.h"
#include "operators/rows.h"
#include "operators/slice.h"

enum {
    UNSUBSCRIBE,         /* no reply */
    WITHDRAW,            /* unsubscribe, and reply ABSENT */
    SUBSCRIBE,           /* reply PRESENT or ABSENT */
    SUBSCRIBE_IF_PRESENT /* reply PRESENT or UNCHANGED */
};
/* The answers. UNCHANGED says that there is no right row, and that the left row should have had no
 * result before either. It may have one all the same, if the reply that would have deleted it was
 * stale. Only then is a delete sent. */
enum { PRESENT, ABSENT, UNCHANGED };
enum { ADDRESS_SIZE = 12 }; /* a partition and a hash */

static int64_t hash_of(weir_bytes row) {
    return row.data ? (int64_t)(weir_hash(row, 0) | 1) : 0;
}

/* ---- Requests ---- */

static weir_status request(weir_step *step, const weir_record *update, weir_bytes foreign_key,
                           uint8_t instruction) {
    weir_buf *value = &step->scratch[2];
    uint8_t *head = weir_buf_resize(value, 1 + ADDRESS_SIZE);
    if (!head) return value->status;
    head[0] = instruction;
    weir_put_u32(head + 1, (uint32_t)step->context->partition);
    weir_put_i64(head + 5, hash_of(update->value));
    WEIR_TRY(weir_buf_add(value, update->key));
    weir_record message = *update;
    message.key = foreign_key;
    message.value = weir_buf_bytes(value);
    message.old_value = WEIR_NULL;
    return weir_step_forward(step, &message);
}

static weir_status foreign_key_of(weir_step *step, const weir_record *update, weir_bytes row,
                                  weir_buf *out, weir_bytes *key) {
    const weir_foreign_config *config = step->node->config;
    *key = WEIR_NULL;
    if (!row.data) return WEIR_OK;
    weir_record left = *update;
    left.value = row;
    left.old_value = WEIR_NULL;
    WEIR_TRY(weir_step_call(step, config->foreign_key, &left, out));
    *key = weir_buf_bytes(out);
    return WEIR_OK;
}

/* A row whose extractor fails is rejected, and then treated as having a null foreign key, so that
 * its earlier subscription and result do not linger. */
static weir_status process_update(weir_step *step, weir_record *update) {
    const weir_foreign_config *config = step->node->config;
    if (update->flags & WEIR_RECORD_NOT_LATEST) return weir_step_absorb(step, update);
    if (!update->value.data && !update->old_value.data) return weir_step_absorb(step, update);
    weir_bytes key;
    weir_bytes old_key;
    weir_status status = foreign_key_of(step, update, update->value, &step->scratch[0], &key);
    if (status != WEIR_OK)
        WEIR_TRY(weir_step_fail(step, update, status));
    else if (config->is_inner && update->value.data && !key.data)
        WEIR_TRY(weir_step_reject(step, update, WEIR_REASON_NULL_KEY, "its foreign key is null"));
    else
        WEIR_TRY(weir_step_pass(step, update));
    step->warned = true;
    status = foreign_key_of(step, update, update->old_value, &step->scratch[1], &old_key);
    if (status != WEIR_FAILED) WEIR_TRY(status);
    bool moves = old_key.data && !weir_bytes_equal(old_key, key);
    if (config->is_inner && moves && !key.data) return request(step, update, old_key, WITHDRAW);
    if (moves) WEIR_TRY(request(step, update, old_key, UNSUBSCRIBE));
    return request(step, update, key,
                   config->is_inner && !moves ? SUBSCRIBE_IF_PRESENT : SUBSCRIBE);
}

const weir_operator weir_foreign_request_operator = {
    .name = "foreign-key request", .size = sizeof(weir_step), .process = process_update};

/* ---- Replies ---- */

/* The reply step's parts. One right update can have more subscribers than a slice can answer, and
 * the second part then says where to go on.
 *   SUBSCRIPTIONS  escaped foreign key, left key -> the left partition and the hash
 *   FAN_OUTS       foreign key                   -> the next subscription, and the update */
enum { SUBSCRIPTIONS, FAN_OUTS };
enum { REPLY, AT, PACKED, RESUMED }; /* the scratch buffers */

typedef struct reply_saved {
    int64_t has_fan_outs;        /* 1 if FAN_OUTS may have entries */
    int64_t fan_out_position_ms; /* the earliest position of their updates */
} reply_saved;

typedef struct reply_step {
    weir_step step;
    reply_saved saved;
} reply_step;

static reply_saved *saved_of(weir_step *step) {
    return &((reply_step *)step)->saved;
}

static weir_status reply(weir_step *step, const weir_record *cause, weir_bytes left_key,
                         const uint8_t *address, uint8_t answer, weir_bytes row) {
    weir_buf *value = &step->scratch[REPLY];
    uint8_t *head = weir_buf_resize(value, 1 + ADDRESS_SIZE);
    if (!head) return value->status;
    memcpy(head, address, ADDRESS_SIZE);
    head[ADDRESS_SIZE] = answer;
    weir_buf_add_sized(value, cause->key);
    WEIR_TRY(weir_buf_add(value, row));
    weir_record message = *cause;
    message.key = left_key;
    message.value = weir_buf_bytes(value);
    message.old_value = WEIR_NULL;
    return weir_step_forward(step, &message);
}

static weir_status subscription_key(weir_step *step, weir_bytes foreign_key, weir_bytes left_key,
                                    weir_bytes *key) {
    weir_buf *at = &step->scratch[AT];
    weir_buf_reset(at);
    weir_buf_add_escaped(at, foreign_key);
    WEIR_TRY(weir_buf_add(at, left_key));
    *key = weir_buf_bytes(at);
    return WEIR_OK;
}

static weir_status follow_instruction(weir_step *step, const weir_record *message,
                                      uint8_t instruction, weir_bytes address, weir_bytes left_key,
                                      weir_row *row) {
    weir_kv *subscriptions = weir_step_part(step, SUBSCRIPTIONS);
    weir_bytes key;
    WEIR_TRY(subscription_key(step, message->key, left_key, &key));
    WEIR_TRY(instruction < SUBSCRIBE ? weir_kv_delete(subscriptions, key)
                                     : weir_kv_put(subscriptions, key, address, WEIR_NULL));
    return instruction == UNSUBSCRIBE ? WEIR_OK
                                      : weir_step_lookup(step, 1, message, WEIR_END_OF_TIME, row);
}

static weir_status process_request(weir_step *step, weir_record *message) {
    weir_reader reader = weir_reader_of(message->value);
    uint8_t instruction = weir_read_u8(&reader);
    weir_bytes address = weir_read_bytes(&reader, ADDRESS_SIZE);
    weir_bytes left_key = weir_read_bytes(&reader, reader.left);
    if (reader.bad || instruction > SUBSCRIBE_IF_PRESENT) return WEIR_CORRUPT;
    weir_row row = {0};
    if (message->key.data) {
        weir_status status =
            follow_instruction(step, message, instruction, address, left_key, &row);
        if (status != WEIR_OK) return weir_step_fail(step, message, status);
    }
    if (instruction == UNSUBSCRIBE) return weir_step_absorb(step, message);
    if (!row.value.data && instruction != WITHDRAW) weir_step_missed(step, message->key);
    WEIR_TRY(weir_step_pass(step, message));
    weir_record cause = *message;
    if (row.value.data)
        cause.timestamp_ms = weir_step_combine_times(step, cause.timestamp_ms, row.timestamp_ms);
    if (instruction == WITHDRAW) row.value = WEIR_NULL;
    step->counts.clues[WEIR_CLUE_MATCHES] += row.value.data != NULL;
    uint8_t answer = row.value.data                        ? PRESENT
                     : instruction == SUBSCRIBE_IF_PRESENT ? UNCHANGED
                                                           : ABSENT;
    return reply(step, &cause, left_key, address.data, answer, row.value);
}

static weir_status note_fan_out(weir_step *step, const weir_record *update, weir_bytes next) {
    weir_buf *packed = &step->scratch[PACKED];
    weir_record kept = *update;
    kept.value = kept.old_value = WEIR_NULL; /* it is looked up again */
    weir_buf_reset(packed);
    weir_buf_add_sized(packed, next);
    WEIR_TRY(weir_record_pack(packed, &kept));
    saved_of(step)->has_fan_outs = 1;
    saved_of(step)->fan_out_position_ms = step->pending.owed_ms =
        weir_min(step->pending.owed_ms, step->context->position_ms);
    return weir_kv_put(weir_step_part(step, FAN_OUTS), update->key, weir_buf_bytes(packed),
                       WEIR_NULL);
}

/* Replies to `entry` and to every later subscriber under `prefix`. */
static weir_status fan_out(weir_step *step, const weir_record *update, weir_bytes prefix,
                           weir_entry entry) {
    while (entry.key.data) {
        if (entry.value.size != ADDRESS_SIZE) return WEIR_CORRUPT;
        if (!weir_step_may_continue(step)) return note_fan_out(step, update, entry.key);
        step->counts.clues[WEIR_CLUE_MATCHES]++;
        WEIR_TRY(reply(step, update, weir_bytes_after(entry.key, prefix.size), entry.value.data,
                       update->value.data ? PRESENT : ABSENT, update->value));
        WEIR_TRY(weir_kv_seek(weir_step_part(step, SUBSCRIPTIONS), WEIR_AFTER, entry.key, prefix,
                              &entry));
    }
    return WEIR_OK;
}

static weir_status process_right(weir_step *step, weir_record *update) {
    if (update->flags & WEIR_RECORD_NOT_LATEST) return weir_step_absorb(step, update);
    step->counts.clues[WEIR_CLUE_RIGHT_RECORDS]++;
    if (saved_of(step)->has_fan_outs > 0)
        WEIR_TRY(weir_kv_delete(weir_step_part(step, FAN_OUTS), update->key));
    weir_bytes prefix;
    weir_entry first;
    WEIR_TRY(subscription_key(step, update->key, WEIR_NULL, &prefix));
    WEIR_TRY(weir_kv_seek(weir_step_part(step, SUBSCRIPTIONS), WEIR_AT_OR_AFTER, WEIR_NULL, prefix,
                          &first));
    if (!first.key.data) return weir_step_absorb(step, update);
    WEIR_TRY(weir_step_pass(step, update));
    return fan_out(step, update, prefix, first);
}

static weir_status resume(weir_step *step, weir_entry noted) {
    WEIR_TRY(weir_buf_assign(&step->scratch[RESUMED], noted.value));
    WEIR_TRY(weir_kv_delete(weir_step_part(step, FAN_OUTS), noted.key));
    weir_reader reader = weir_reader_of(weir_buf_bytes(&step->scratch[RESUMED]));
    weir_bytes next = weir_read_sized(&reader);
    weir_record update;
    weir_row row;
    weir_bytes prefix;
    weir_entry entry;
    WEIR_TRY(weir_record_unpack(&reader, step->context->origins, &update));
    WEIR_TRY(weir_step_lookup(step, 1, &update, WEIR_END_OF_TIME, &row));
    update.value = row.value;
    WEIR_TRY(subscription_key(step, update.key, WEIR_NULL, &prefix));
    WEIR_TRY(
        weir_kv_seek(weir_step_part(step, SUBSCRIPTIONS), WEIR_AT_OR_AFTER, next, prefix, &entry));
    return fan_out(step, &update, prefix, entry);
}

static weir_status advance(weir_step *step) {
    while (saved_of(step)->has_fan_outs > 0 && !step->context->slice.unfinished) {
        weir_entry noted;
        WEIR_TRY(weir_kv_seek(weir_step_part(step, FAN_OUTS), WEIR_AT_OR_AFTER, WEIR_NULL,
                              WEIR_EMPTY, &noted));
        if (noted.key.data) {
            int64_t cause_ms = step->context->position_ms;
            step->context->position_ms = step->pending.owed_ms;
            WEIR_TRY(resume(step, noted));
            step->context->position_ms = cause_ms;
        } else {
            saved_of(step)->has_fan_outs = saved_of(step)->fan_out_position_ms = -1;
            step->pending.owed_ms = WEIR_END_OF_TIME;
        }
    }
    return WEIR_OK;
}

static weir_status open_replies(weir_step *step) {
    if (saved_of(step)->has_fan_outs > 0)
        step->pending.owed_ms = saved_of(step)->fan_out_position_ms;
    return WEIR_OK;
}

static weir_status process_either(weir_step *step, weir_record *record) {
    return record->input ? process_right(step, record) : process_request(step, record);
}

const weir_operator weir_foreign_reply_operator = {.name = "foreign-key reply",
                                                   .size = sizeof(reply_step),
                                                   .saved = WEIR_SAVED(reply_step),
                                                   .open = open_replies,
                                                   .process = process_either,
                                                   .advance = advance};

/* ---- Results ---- */

/* Notes whether the key has a result, writing only when that changes. */
static weir_status mark_result(weir_step *step, const weir_record *result, bool had_result) {
    if (had_result == (result->value.data != NULL)) return WEIR_OK;
    return weir_rows_put(weir_step_part(step, 0), result->key, had_result ? WEIR_NULL : WEIR_EMPTY,
                         0);
}

static weir_status process_reply(weir_step *step, weir_record *message) {
    const weir_foreign_config *config = step->node->config;
    if (message->input) { /* an update of the left table, which the requests have counted */
        step->counts.in--;
        return WEIR_OK;
    }
    weir_reader reader = weir_reader_of(message->value);
    weir_read_u32(&reader);
    int64_t hash = weir_read_i64(&reader);
    uint8_t answer = weir_read_u8(&reader);
    weir_match match = {.right_key = weir_read_sized(&reader)};
    if (answer == PRESENT) match.right = weir_read_bytes(&reader, reader.left);
    if (reader.bad || answer > UNCHANGED || !message->key.data) return WEIR_CORRUPT;

    weir_row left;
    weir_row sent = {0};
    WEIR_TRY(weir_step_lookup(step, 1, message, WEIR_END_OF_TIME, &left));
    /* The user knows the left row, not the reply. */
    weir_record shown = *message;
    shown.value = left.value;
    if (hash_of(left.value) != hash) return weir_step_absorb(step, &shown);
    if (config->is_inner) WEIR_TRY(weir_rows_get(weir_step_part(step, 0), message->key, &sent));
    if (answer == UNCHANGED && !sent.value.data) return weir_step_absorb(step, &shown);

    weir_record result = *message;
    weir_status status = WEIR_OK;
    result.value = WEIR_NULL;
    match.left = left.value;
    if (left.value.data && (answer == PRESENT || !config->is_inner))
        status = weir_join_values(step, config->joiner, match, &result, &step->scratch[0]);
    if (status == WEIR_OK && step->node->table.is_stored)
        status = weir_rows_update(step, &result);
    else if (status == WEIR_OK && config->is_inner)
        status = mark_result(step, &result, sent.value.data != NULL);
    if (status != WEIR_OK) return weir_step_fail(step, &shown, status);
    WEIR_TRY(weir_step_pass(step, &shown));
    return weir_step_forward(step, &result);
}

const weir_operator weir_foreign_result_operator = {.name = "foreign-key join",
                                                    .size = sizeof(weir_step),
                                                    .process = process_reply,
                                                    .lookup = weir_rows_lookup};
