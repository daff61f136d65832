/* A processor writes each record to its store, then reads the store and forwards what it saw.
 * java/Processors.java has the same. A failed call sticks to the processor, so none is checked. */
#include "functions.h"
#include "plan.h"
#include <stdio.h>
#include <weir/processor.h>

/* One call of a processor. */
typedef struct use {
    const step *step;
    weir_store *store;
    const weir_record *record;
    int64_t roll;
    weir_buf *seen;
} use;

static int64_t before(int64_t time_ms, int64_t distance_ms) {
    return time_ms < distance_ms ? 0 : time_ms - distance_ms;
}

static int64_t exactly(int64_t time_ms) {
    return time_ms == 0 ? WEIR_ZERO_MS : time_ms;
}

static void see_value(const use *use, const weir_record *row) {
    put_bytes(use->seen, row ? row->value : text_bytes(NULL));
}

static void see_entry(const use *use, const weir_record *row) {
    put_text(use->seen, "=");
    put_bytes(use->seen, row->value);
    put_text(use->seen, ";");
}

static void see_scan(const use *use, const weir_query_options *options) {
    weir_cursor *cursor = weir_store_scan(use->store, options);
    for (const weir_record *row; (row = weir_cursor_next(cursor));) {
        if (row->flags & WEIR_RECORD_WINDOWED)
            put_number(use->seen, "@", row->window_start_ms);
        else
            put_bytes(use->seen, row->key);
        if (step_has(use->step, "gap")) put_number(use->seen, "-", row->window_end_ms);
        see_entry(use, row);
    }
    weir_cursor_close(cursor);
}

static void use_rows(const use *use) {
    weir_bytes key = use->record->key;
    const weir_record *row = NULL;
    weir_store_get(use->store, &key, &row);
    weir_store_put(use->store, &key, &use->record->value);
    weir_bytes a = text_bytes("a");
    switch (use->roll % 6) {
    case 0: see_scan(use, WEIR_OPTIONS(query, .from_key = key)); break;
    case 1: see_scan(use, WEIR_OPTIONS(query, .to_key = key, .reverse = 1)); break;
    case 2: see_scan(use, WEIR_OPTIONS(query, .from_key = a, .to_key = text_bytes("b"))); break;
    case 3: see_scan(use, WEIR_OPTIONS(query, .prefix = a)); break;
    default: see_value(use, row);
    }
}

static void use_windows(const use *use) {
    const weir_record *record = use->record;
    int64_t time = record->timestamp_ms;
    int64_t size = step_get(use->step, "size");
    bool duplicates = step_get(use->step, "duplicates");
    if (record->value.data || !duplicates)
        weir_store_put_at(use->store, &record->key, time - time % size, &record->value);
    int64_t from = before(time, use->roll);
    if (use->roll % 3 < 2 || duplicates) {
        see_scan(use, WEIR_OPTIONS(query, .key = record->key, .from_ms = exactly(from),
                                   .to_ms = time + 2, .reverse = use->roll % 3 == 0));
        return;
    }
    const weir_record *row = NULL;
    weir_store_get_at(use->store, &record->key, from - from % size, &row);
    see_value(use, row);
}

static void use_sessions(const use *use) {
    const weir_record *record = use->record;
    int64_t time = record->timestamp_ms;
    int64_t gap = step_get(use->step, "gap");
    weir_store_put_session(use->store, &record->key, before(time, use->roll % 3), time,
                           &record->value);
    int64_t from = before(time, gap);
    if (use->roll % 4 < 3) {
        see_scan(use, WEIR_OPTIONS(query, .key = record->key, .from_ms = exactly(from),
                                   .to_ms = time + gap, .reverse = use->roll % 4 == 0));
        return;
    }
    const weir_record *row = NULL;
    weir_store_get_session(use->store, &record->key, from, from, &row);
    see_value(use, row);
}

static void see_version(const use *use, const weir_record *row) {
    if (!row) {
        put_text(use->seen, "none;");
        return;
    }
    put_number(use->seen, "@", row->timestamp_ms);
    see_entry(use, row);
}

static void use_versions(const use *use) {
    const weir_bytes *key = &use->record->key;
    int64_t time = use->record->timestamp_ms;
    weir_store_put(use->store, key, &use->record->value);
    const weir_record *row = NULL;
    weir_store_get_at(use->store, key, time, &row);
    see_version(use, row);
    if (use->roll > 9)
        weir_store_get(use->store, key, &row);
    else
        weir_store_get_at(use->store, key, before(time, use->roll), &row);
    see_version(use, row);
}

static int32_t store_kind(const step *step) {
    if (step_has(step, "size")) return WEIR_STORE_WINDOW;
    if (step_has(step, "gap")) return WEIR_STORE_SESSION;
    return step_has(step, "history") ? WEIR_STORE_VERSIONED : WEIR_STORE_KEY_VALUE;
}

static weir_status process(void *user, weir_processor *processor, const weir_record *record) {
    static void (*const uses[])(const use *) = {[WEIR_STORE_KEY_VALUE] = use_rows,
                                                [WEIR_STORE_WINDOW] = use_windows,
                                                [WEIR_STORE_SESSION] = use_sessions,
                                                [WEIR_STORE_VERSIONED] = use_versions};
    const step *step = user;
    if (!record->key.data) return WEIR_OK;
    use use = {step, weir_processor_store(processor, step->store), record, roll(step, record, 12),
               weir_buf_new()};
    uses[store_kind(step)](&use);
    weir_record result = *record;
    result.value = buf_bytes(use.seen);
    weir_status status = weir_processor_forward(processor, &result);
    weir_buf_free(use.seen);
    return status;
}

static weir_status init(void *user, weir_processor *processor) {
    const step *step = user;
    weir_bytes cancelled = text_bytes("cancelled");
    const weir_record *row = NULL;
    weir_status status =
        weir_store_get(weir_processor_store(processor, step->store), &cancelled, &row);
    if (row) return status;
    weir_bytes timer = text_bytes("timer");
    return weir_processor_schedule(
        processor, &timer,
        WEIR_OPTIONS(timer, .interval_ms = step_get(step, "every"),
                     .start_ms = step_duration(step, "start"),
                     .clock = step_get(step, "wall") ? WEIR_CLOCK_WALL : WEIR_CLOCK_STREAM));
}

static void send_at(weir_processor *processor, weir_bytes key, weir_bytes value, int64_t time_ms) {
    weir_record record = {.struct_size = sizeof record, .key = key, .value = value};
    record.timestamp_ms = time_ms;
    weir_processor_forward(processor, &record);
}

/* Reports the task's time and then every row. */
static weir_status punctuate(void *user, weir_processor *processor, const weir_bytes *timer,
                             int64_t time_ms) {
    const step *step = user;
    weir_buf *now = weir_buf_new();
    put_number(now, "@", step_get(step, "wall") ? 0 : weir_processor_stream_time_ms(processor));
    send_at(processor, *timer, buf_bytes(now), time_ms);
    weir_buf_free(now);
    weir_store *store = weir_processor_store(processor, step->store);
    weir_cursor *cursor = weir_store_scan(store, NULL);
    for (const weir_record *row; (row = weir_cursor_next(cursor));)
        send_at(processor, row->key, row->value, time_ms);
    if (!step_get(step, "cancels") || time_ms % 5 != 4) return WEIR_OK;
    weir_bytes cancelled = text_bytes("cancelled");
    weir_bytes empty = text_bytes("");
    weir_store_put(store, &cancelled, &empty);
    return weir_processor_cancel(processor, timer);
}

weir_stream *add_processor(weir_builder *builder, step *step, weir_stream *input) {
    (void)snprintf(step->store, sizeof step->store, "%s-store", step->name);
    weir_builder_add_store(
        builder, step->store,
        WEIR_OPTIONS(store, .kind = store_kind(step), .window_ms = step_get(step, "size"),
                     .retention_ms = step_get(step, "retention") + step_duration(step, "history"),
                     .duplicates = step_get(step, "duplicates") != 0,
                     .ordered = store_kind(step) == WEIR_STORE_KEY_VALUE && step->salt % 2));
    const char *const stores[] = {step->store, NULL};
    bool timed = step_has(step, "every");
    return (step_get(step, "keep_key") ? weir_stream_process_values : weir_stream_process)(
        builder, &input, 1, step->name,
        WEIR_OPTIONS(process, .user = step, .process = process, .stores = stores,
                     .init = timed ? init : NULL, .punctuate = timed ? punctuate : NULL));
}
