#include "callbacks.h"

#include "base/buf.h"
#include <weir/processor.h>

static bool is_sentinel(const weir_record *record) {
    return record->key.size && record->key.data[0] == 'z';
}

static weir_status field(weir_bytes value, int index, weir_buf *out) {
    if (!value.data) return weir_buf_set_null(out);
    for (;; index--) {
        const uint8_t *end = memchr(value.data, ' ', value.size);
        if (!end) return weir_buf_fail(out, "too few fields");
        weir_bytes word = {value.data, (size_t)(end - value.data)};
        if (!index)
            return word.data[0] == '-' ? weir_buf_set_null(out) : weir_buf_borrow(out, &word);
        value = weir_bytes_after(value, word.size + 1);
    }
}

weir_status weir_cb_decode(void *user, const weir_record *record, weir_draft *out) {
    if (record->value.size && record->value.data[0] == '?')
        return weir_buf_fail(out->value, "junk");
    weir_buf_borrow(out->key, &record->key);
    return weir_buf_borrow(out->value, &record->value);
}

weir_status weir_cb_reference(void *user, const weir_record *record, weir_buf *out) {
    return field(record->value, 0, out);
}

weir_status weir_cb_group(void *user, const weir_record *record, weir_buf *out) {
    return field(record->value, 1, out);
}

weir_status weir_cb_family(void *user, const weir_record *record, weir_buf *out) {
    if (is_sentinel(record)) return weir_buf_borrow(out, &record->key);
    char family[] = {'f', (char)('0' + weir_hash(record->key, 0) % 5)};
    return weir_buf_append(out, family, sizeof family);
}

weir_status weir_cb_most(void *user, const weir_record *record, int64_t *out, weir_buf *note) {
    *out = is_sentinel(record) || weir_hash(record->value, 0) % 4;
    return WEIR_OK;
}

weir_status weir_cb_tag(void *user, const weir_record *record, weir_buf *out) {
    if (!record->value.data) return weir_buf_set_null(out);
    weir_buf_append(out, record->value.data, record->value.size);
    return weir_buf_append(out, "+", 1);
}

weir_status weir_cb_twice(void *user, const weir_record *record, weir_draft *out) {
    weir_status status = WEIR_OK;
    for (int index = 0; index < 2 && status == WEIR_OK; index++) {
        field(record->value, index, out->key);
        weir_buf_borrow(out->value, &record->value);
        status = weir_draft_emit(out);
    }
    return status;
}

weir_status weir_cb_pair(void *user, const weir_match *match, weir_buf *out) {
    weir_bytes none = weir_bytes_text("- - ");
    weir_bytes left = match->left.data ? match->left : none;
    weir_bytes right = match->right.data ? match->right : none;
    weir_buf_append(out, left.data, left.size);
    weir_buf_append(out, "|", 1);
    return weir_buf_append(out, right.data, right.size);
}

/* ---- Records that a topic refuses ---- */

bool weir_is_invalid(weir_bytes value) {
    return value.data && weir_hash(value, 1) % 16 == 0;
}

weir_status weir_cb_spoil(void *user, const weir_record *record, weir_draft *out) {
    const weir_sim_limits *limits = user;
    uint64_t lot = weir_hash(record->value, 2) % 8;
    if (limits->before_ms && lot == 0) out->timestamp_ms -= 2 * limits->before_ms;
    if (limits->after_ms && lot == 1)
        out->timestamp_ms = START_MS + 3000000 + record->timestamp_ms % 1000;
    weir_buf_borrow(out->key, limits->needs_keys && lot < 3 ? &WEIR_NULL : &record->key);
    return weir_buf_borrow(out->value, &record->value);
}

weir_status weir_cb_foresee(void *user, const weir_record *record, weir_draft *out) {
    const weir_sim_limits *limits = user;
    weir_cb_spoil(user, record, out);
    int32_t reason = -1;
    if (limits->batch_bytes && record->key.size + record->value.size > limits->batch_bytes)
        reason = WEIR_REASON_TOO_LARGE;
    if (out->timestamp_ms < record->timestamp_ms) reason = WEIR_REASON_BAD_TIMESTAMP;
    if (out->timestamp_ms > record->timestamp_ms) reason = WEIR_REASON_FUTURE_TIMESTAMP;
    if (limits->needs_keys && !weir_buf_bytes(out->key).data) reason = WEIR_REASON_NULL_KEY;
    if (limits->is_invalid && limits->is_invalid(record->value)) reason = WEIR_REASON_REFUSED;
    return reason < 0 ? WEIR_OK : weir_buf_reject(out->value, reason, "the topic would refuse it");
}

/* ---- Folds ---- */

typedef struct sum {
    int64_t count;
    uint64_t digest;
} sum;

static sum sum_in(const uint8_t *bytes) {
    return (sum){weir_get_i64(bytes), (uint64_t)weir_get_i64(bytes + 8)};
}

/* Its size keeps changing, as those of real aggregates do. */
static weir_status store_sum(sum total, weir_buf *aggregate) {
    size_t size = 17 + 24 * (size_t)(total.count & 3);
    uint8_t *bytes = weir_buf_resize(aggregate, size);
    if (!bytes) return weir_buf_status(aggregate);
    memset(bytes, '.', size);
    weir_put_i64(bytes, total.count);
    weir_put_i64(bytes + 8, (int64_t)total.digest);
    return WEIR_OK;
}

static weir_status fold(const weir_record *record, weir_buf *aggregate, bool chained) {
    sum total = sum_in(weir_buf_data(aggregate));
    total.count++;
    total.digest += weir_hash(record->value, chained ? total.digest : 0);
    weir_status status = store_sum(total, aggregate);
    /* It fails after its edit, which must not stay. */
    if (record->value.size && record->value.data[record->value.size - 1] == '!')
        return weir_buf_fail(aggregate, "a planted failure");
    return status;
}

weir_status weir_cb_zero(void *user, const weir_record *record, weir_buf *aggregate) {
    return store_sum((sum){0}, aggregate);
}

weir_status weir_cb_add(void *user, const weir_record *record, weir_buf *aggregate) {
    return fold(record, aggregate, false);
}

weir_status weir_cb_chain(void *user, const weir_record *record, weir_buf *aggregate) {
    return fold(record, aggregate, true);
}

/* An empty group goes, since whether it ever had a row may depend on timing. */
weir_status weir_cb_subtract(void *user, const weir_record *record, weir_buf *aggregate) {
    sum total = sum_in(weir_buf_data(aggregate));
    total.digest -= weir_hash(record->value, 0);
    return --total.count || total.digest ? store_sum(total, aggregate)
                                         : weir_buf_set_null(aggregate);
}

weir_status weir_cb_merge(void *user, const weir_record *record, weir_buf *aggregate) {
    sum total = sum_in(weir_buf_data(aggregate)), other = sum_in(record->value.data);
    return store_sum((sum){total.count + other.count, total.digest + other.digest}, aggregate);
}

weir_status weir_cb_largest(void *user, const weir_record *record, weir_buf *aggregate) {
    weir_bytes held = {weir_buf_data(aggregate), weir_buf_size(aggregate)};
    if (weir_bytes_compare(record->value, held) <= 0) return WEIR_OK;
    weir_buf_clear(aggregate);
    return weir_buf_append(aggregate, record->value.data, record->value.size);
}

/* ---- Processors. Failures stick to a processor, so only the last call is checked. ---- */

enum { BUCKET_MS = 500, KEPT_MS = 3000, DELAY_MS = 2500 };

static weir_status keep_books(void *user, weir_processor *processor, const weir_record *record) {
    if (!record->key.data) return weir_processor_reject(processor, WEIR_REASON_NULL_KEY, "no key");
    weir_store *latest = weir_processor_store(processor, "latest");
    weir_store *buckets = weir_processor_store(processor, "buckets");
    weir_store *visits = weir_processor_store(processor, "visits");
    weir_store *history = weir_processor_store(processor, "history");
    const weir_bytes *key = &record->key;
    int64_t time_ms = record->timestamp_ms, start_ms = time_ms - time_ms % BUCKET_MS;
    const weir_record *rows[4] = {NULL};
    weir_store_get(latest, key, &rows[0]);
    weir_store_get_at(buckets, key, start_ms - BUCKET_MS, &rows[1]);
    weir_store_get_session(visits, key, start_ms, start_ms + 1, &rows[2]);
    weir_store_get_at(history, key, time_ms - BUCKET_MS, &rows[3]);

    uint64_t digests[COUNT(rows) + 1] = {weir_hash(record->value, 0)};
    for (size_t i = 0; i < COUNT(rows); i++)
        digests[i + 1] = rows[i] ? weir_hash(rows[i]->value, 0) : 0;
    weir_record result = *record;
    result.value = weir_bytes_of(digests, sizeof digests);
    weir_store_put(latest, key, digests[0] % 4 ? &result.value : &WEIR_NULL);
    weir_store_put_at(buckets, key, start_ms, &result.value);
    weir_store_put_session(visits, key, start_ms, start_ms + 1, &result.value);
    weir_store_put_at(history, key, time_ms, &result.value);
    return weir_processor_forward(processor, &result);
}

weir_stream *weir_add_bookkeeper(weir_builder *builder, weir_stream *stream) {
    static const char *const stores[] = {"latest", "buckets", "visits", "history", NULL};
    weir_builder_add_store(builder, "latest", NULL);
    weir_builder_add_store(builder, "buckets",
                           WEIR_OPTIONS(store, .kind = WEIR_STORE_WINDOW, .window_ms = BUCKET_MS,
                                        .retention_ms = KEPT_MS));
    weir_builder_add_store(
        builder, "visits",
        WEIR_OPTIONS(store, .kind = WEIR_STORE_SESSION, .retention_ms = KEPT_MS));
    weir_builder_add_store(
        builder, "history",
        WEIR_OPTIONS(store, .kind = WEIR_STORE_VERSIONED, .retention_ms = KEPT_MS));
    return weir_stream_process(
        builder, &stream, 1, "books",
        WEIR_OPTIONS(process, .process = keep_books, .stores = stores, .by_key = 1));
}

/* A timer's name, and its row's key, is the record's timestamp and then its key. */
static weir_status hold(void *clock, weir_processor *processor, const weir_record *record) {
    if (!record->key.data || !record->value.data) return WEIR_OK;
    uint8_t name[40];
    weir_put_i64(name, record->timestamp_ms);
    memcpy(name + 8, record->key.data, record->key.size);
    weir_bytes timer = {name, 8 + record->key.size};
    weir_timer_options options = {.struct_size = sizeof options, .clock = *(const int64_t *)clock};
    options.start_ms =
        DELAY_MS + (options.clock == WEIR_CLOCK_WALL ? weir_processor_wall_time_ms(processor)
                                                     : record->timestamp_ms);
    weir_store_put(weir_processor_store(processor, "held"), &timer, &record->value);
    return weir_processor_schedule(processor, &timer, &options);
}

static weir_status release(void *clock, weir_processor *processor, const weir_bytes *timer,
                           int64_t time_ms) {
    weir_store *held = weir_processor_store(processor, "held");
    const weir_record *row = NULL;
    weir_status status = weir_store_get(held, timer, &row);
    if (status != WEIR_OK) return status;
    weir_record result = {.struct_size = sizeof result,
                          .key = weir_bytes_after(*timer, 8),
                          .value = row ? row->value : weir_bytes_text("a timer without its row"),
                          .timestamp_ms = weir_get_i64(timer->data)};
    weir_processor_forward(processor, &result);
    return weir_store_put(held, timer, &WEIR_NULL);
}

weir_stream *weir_add_delay(weir_builder *builder, weir_stream *stream, int64_t clock) {
    static const char *const stores[] = {"held", NULL};
    static int64_t clocks[] = {WEIR_CLOCK_STREAM, WEIR_CLOCK_WALL};
    weir_builder_add_store(builder, "held", WEIR_OPTIONS(store, .ordered = 1));
    return weir_stream_process(builder, &stream, 1, "delay",
                               WEIR_OPTIONS(process, .user = &clocks[clock], .process = hold,
                                            .punctuate = release, .stores = stores));
}
