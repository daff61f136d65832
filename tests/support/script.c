#include "support/script.h"

#include "base/buf.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

script_state script;
static weir_buf said;
static weir_ledger *snapshot;

__attribute__((format(printf, 1, 2))) static void say(const char *format, ...) {
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    weir_buf_add(&said, weir_bytes_text(text));
}

const char *script_said(void) {
    assert_int_equal(weir_buf_add_u8(&said, 0), WEIR_OK);
    said.size--;
    return (const char *)said.data + (said.data[0] == ' ');
}

static void say_bytes(weir_bytes bytes) {
    if (!bytes.data)
        say("~");
    else if (bytes.size == 8 && bytes.data[0] == 0)
        say("%" PRId64, weir_get_i64(bytes.data));
    else
        for (size_t i = 0; i < bytes.size; i++)
            say(bytes.data[i] < ' ' ? "\\%d" : "%c", bytes.data[i]);
}

static void say_record(const weir_record *record) {
    say(record->topic && strcmp(record->topic, "out") != 0 ? " %s/" : " ", record->topic);
    say_bytes(record->key);
    if (record->flags & WEIR_RECORD_WINDOWED) {
        say("[%" PRId64 ",", record->window_start_ms);
        say(record->window_end_ms == INT64_MAX ? "]" : "%" PRId64 "]", record->window_end_ms);
    }
    say(":");
    say_bytes(record->value);
    say("@%" PRId64, record->timestamp_ms);
    weir_bytes headers = record->headers, name, value;
    while (weir_headers_next(&headers, &name, &value)) say("+%.*s", (int)name.size, name.data);
}

static weir_status on_output(void *user, const weir_record *const *records, size_t count) {
    (void)user;
    for (size_t i = 0; i < count; i++) {
        weir_record record = *records[i];
        if (record.flags & WEIR_RECORD_WINDOWED) {
            /* The key ends with the start, and a session's has its end before that. */
            record.key.size -= 8;
            if (record.key.size >= 8 &&
                weir_get_i64(record.key.data + record.key.size - 8) == record.window_end_ms)
                record.key.size -= 8;
        }
        say_record(&record);
    }
    return WEIR_OK;
}

static weir_status on_reject(void *user, const weir_event *event) {
    (void)user;
    const char *reason = weir_reason_name(event->reason);
    size_t before = said.size, used = strlen(script.rejects);
    weir_record record = *event->rendered;
    record.topic = NULL;
    say_record(&record);
    (void)snprintf(script.rejects + used, sizeof script.rejects - used, "%s%s:%.*s",
                   used ? ", " : "", reason, (int)(said.size - before), said.data + before);
    said.size = before;
    say(" !%s", reason);
    return WEIR_OK;
}

static void succeeds(weir_status status, weir_error *const *error) {
    if (status != WEIR_OK) fail_msg("%s", weir_error_message(*error));
}

int script_set_up(void **state) {
    (void)state;
    script = (script_state){
        .b = weir_builder_new(),
        .options = *WEIR_OPTIONS(driver, .on_output = on_output, .on_reject = on_reject),
        .restarts = script.restarts};
    script.in = weir_stream_from(script.b, "in", NULL);
    return 0;
}

int script_tear_down(void **state) {
    (void)state;
    weir_error *error = NULL;
    if (script.driver) succeeds(weir_driver_audit(script.driver, &error), &error);
    weir_driver_free(script.driver);
    weir_builder_free(script.b);
    weir_buf_release(&said);
    weir_ledger_free(snapshot);
    snapshot = NULL;
    return 0;
}

void script_reset(void) {
    script_tear_down(NULL);
    script_set_up(NULL);
}

weir_driver *script_driver(void) {
    weir_error *error = NULL;
    if (!script.driver)
        succeeds(weir_driver_new(script.b, &script.options, &script.driver, &error), &error);
    return script.driver;
}

void script_start(weir_builder *builder, const weir_driver_options *options) {
    script_reset();
    weir_builder_free(script.b);
    script.b = builder;
    script.in = NULL;
    if (options) script.options = *options;
    if (!script.options.on_output) script.options.on_output = on_output;
    script.options.on_reject = on_reject;
    script_driver();
}

static weir_bytes part(const char *from, const char *to) {
    return to == from + 1 && *from == '~' ? WEIR_NULL : weir_bytes_of(from, (size_t)(to - from));
}

static weir_record take_record(const char **inputs) {
    static char topic[32];
    const char *key = *inputs;
    const char *colon = strchr(key, ':');
    const char *at = strchr(colon, '@');
    const char *slash = memchr(key, '/', (size_t)(colon - key));
    (void)snprintf(topic, sizeof topic, "%.*s", slash ? (int)(slash - key) : 2, slash ? key : "in");
    char *end;
    weir_record record = {.struct_size = sizeof record,
                          .topic = topic,
                          .key = part(slash ? slash + 1 : key, colon),
                          .value = part(colon + 1, at),
                          .timestamp_ms = strtoll(at + 1, &end, 10),
                          .offset = -1};
    record.partition = *end == '#' ? (int32_t)strtol(end + 1, &end, 10) : -1;
    *inputs = end + (*end == ' ');
    return record;
}

weir_record script_record(const char *input) {
    return take_record(&input);
}

static weir_status push_one(const char **inputs, weir_error **error) {
    weir_record record = take_record(inputs);
    weir_buf headers = {0};
    weir_bytes header = weir_bytes_text(script.header);
    if (header.data) weir_headers_append(&headers, &header, NULL);
    record.headers = weir_buf_bytes(&headers);
    weir_status status = weir_driver_push(script_driver(), &record, 1, error);
    weir_buf_release(&headers);
    return status;
}

static const char *audited(void) {
    weir_error *error = NULL;
    succeeds(weir_driver_audit(script_driver(), &error), &error);
    return script_said();
}

const char *script_push(const char *inputs) {
    weir_error *error = NULL;
    weir_buf_reset(&said);
    while (*inputs) {
        succeeds(push_one(&inputs, &error), &error);
        if (script.restarts) succeeds(weir_driver_restart(script.driver, &error), &error);
    }
    return audited();
}

const char *script_wait(int64_t elapsed_ms) {
    weir_error *error = NULL;
    weir_buf_reset(&said);
    succeeds(weir_driver_advance(script_driver(), elapsed_ms, &error), &error);
    return audited();
}

static const char *said_by(weir_status (*call)(weir_driver *, weir_error **)) {
    weir_error *error = NULL;
    weir_buf_reset(&said);
    succeeds(call(script_driver(), &error), &error);
    return audited();
}

const char *script_commit(void) {
    return said_by(weir_driver_commit);
}

const char *script_restart(void) {
    return said_by(weir_driver_restart);
}

const char *script_finish(void) {
    return said_by(weir_driver_finish);
}

const char *script_query(const char *store, const weir_query_options *given) {
    weir_query_options options = given ? *given : *WEIR_OPTIONS(query, .limit = 0);
    weir_page *previous = NULL;
    weir_error *error = NULL;
    weir_buf_reset(&said);
    do {
        weir_page *page;
        succeeds(weir_driver_query(script_driver(), store, &options, &page, &error), &error);
        for (size_t i = 0; i < weir_page_row_count(page); i++) say_record(weir_page_row(page, i));
        if (options.limit)
            assert_in_range(weir_page_row_count(page), previous != NULL, options.limit);
        options.after = weir_page_token(page) ? *weir_page_token(page) : WEIR_NULL;
        weir_page_free(previous);
        previous = page;
    } while (options.after.data);
    weir_page_free(previous);
    return script_said();
}

static const weir_ledger *new_snapshot(void) {
    weir_error *error = NULL;
    weir_ledger_free(snapshot);
    succeeds(weir_driver_ledger(script_driver(), &snapshot, &error), &error);
    return snapshot;
}

const weir_tally *script_counts(const char *step) {
    const weir_tally *tally = weir_ledger_find(new_snapshot(), step);
    assert_non_null(tally);
    return tally;
}

const weir_advice *script_advice(const char *kind) {
    const weir_ledger *ledger = new_snapshot();
    const weir_advice *advice;
    for (size_t i = 0; (advice = weir_ledger_advice(ledger, i)); i++)
        if (!kind || strcmp(advice->kind, kind) == 0) break;
    return advice;
}

const char *script_tally(const char *step) {
    const weir_tally *tally = script_counts(step);
    weir_buf_reset(&said);
    say("%" PRId64 "/%" PRId64 "/%" PRId64 "/%" PRId64, tally->passed, tally->absorbed,
        tally->waiting, tally->rejected);
    int64_t partly_late = tally->warnings[WEIR_WARNING_PARTLY_LATE];
    if (partly_late) say(" partly late %" PRId64, partly_late);
    return script_said();
}

void assert_holds(const char *text, const char *words) {
    if (!strstr(text, words)) fail_msg("\"%s\" lacks \"%s\"", text, words);
}

void assert_refused(weir_builder *builder, const char *words) {
    weir_error *error = NULL;
    assert_int_equal(weir_builder_check(builder, &error), WEIR_INVALID);
    assert_holds(weir_error_message(error), words);
    weir_error_free(error);
    weir_builder_free(builder);
}

void script_refuses(const char *words) {
    assert_refused(script.b, words);
    script.b = NULL;
    script_reset();
}

void script_stops(const char *input, weir_status status, const char *words) {
    weir_error *error = NULL;
    if (script.driver || !weir_driver_new(script.b, &script.options, &script.driver, &error))
        push_one(&input, &error);
    assert_int_equal(weir_error_status(error), status);
    assert_holds(weir_error_message(error), words);
    weir_error_free(error);
    weir_driver_free(script.driver);
    script.driver = NULL;
    script_reset();
}

weir_status script_concat(void *user, const weir_record *record, weir_buf *aggregate) {
    (void)user;
    weir_buf_add(aggregate, record->value.data ? record->value : weir_bytes_text("-"));
    if (weir_bytes_equal(record->value, weir_bytes_text("bad")))
        return weir_buf_fail(aggregate, "a bad value");
    return weir_bytes_equal(record->value, weir_bytes_text("nil")) ? weir_buf_set_null(aggregate)
                                                                   : weir_buf_status(aggregate);
}

static void append_side(weir_buf *out, weir_bytes side) {
    weir_buf_append(out, side.data ? side.data : (const uint8_t *)"-", side.data ? side.size : 1);
}

weir_status join_with_plus(void *user, const weir_match *match, weir_buf *out) {
    (void)user;
    append_side(out, match->left);
    weir_buf_append(out, "+", 1);
    append_side(out, match->right);
    return weir_buf_status(out);
}

weir_status after_slash(void *user, const weir_record *record, weir_buf *out) {
    (void)user;
    const weir_bytes *value = &record->value;
    const uint8_t *slash = value->data ? memchr(value->data, '/', value->size) : NULL;
    if (!slash) return weir_buf_set_null(out);
    return weir_buf_append(out, slash + 1, (size_t)(value->data + value->size - slash - 1));
}
