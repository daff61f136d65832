#include "support/pipeline.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_record(char *out, size_t size, const char *lead, const weir_record *record) {
    size_t used = strlen(out);
    const weir_bytes null = {(const uint8_t *)"~", 1};
    weir_bytes key = record->key.data ? record->key : null;
    weir_bytes value = record->value.data ? record->value : null;
    (void)snprintf(out + used, size - used, "%s%s%s%.*s=%.*s@%" PRId64, used ? ", " : "", lead,
                   *lead ? ": " : "", (int)key.size, key.data, (int)value.size, value.data,
                   record->timestamp_ms);
}

static weir_status note_reject(void *user, const weir_event *event) {
    test_pipeline *pipeline = user;
    print_record(pipeline->rejects, sizeof pipeline->rejects, weir_reason_name(event->reason),
                 event->rendered);
    return WEIR_OK;
}

static void check(weir_error *error) {
    if (error) fail_msg("%s", weir_error_message(error));
}

void pipeline_start(test_pipeline *pipeline, weir_builder *builder,
                    const weir_driver_options *options) {
    weir_driver_options own = options ? *options : (weir_driver_options){.struct_size = sizeof own};
    weir_error *error = NULL;
    own.user = pipeline;
    own.on_reject = note_reject;
    memset(pipeline, 0, sizeof *pipeline);
    weir_driver_new(builder, &own, &pipeline->driver, &error);
    weir_builder_free(builder);
    check(error);
}

void pipeline_stop(test_pipeline *pipeline) {
    weir_ledger_free(pipeline->ledger);
    weir_driver_free(pipeline->driver);
}

static weir_bytes field(const char **text, const char *ends) {
    size_t size = strcspn(*text, ends);
    weir_bytes bytes = {(const uint8_t *)*text, size};
    *text += size + 1;
    return size == 1 && bytes.data[0] == '~' ? (weir_bytes){NULL, 0} : bytes;
}

const char *pipeline_parse(const char *text, char topic[64], weir_record *record) {
    weir_bytes name = field(&text, " ");
    char *end;
    (void)snprintf(topic, 64, "%.*s", (int)name.size, name.data);
    *record =
        (weir_record){.struct_size = sizeof *record, .topic = topic, .partition = -1, .offset = -1};
    if (strncmp(text, "[p", 2) == 0) {
        record->partition = (int32_t)strtol(text + 2, &end, 10);
        text = end + 2;
    }
    record->key = field(&text, "=");
    record->value = field(&text, "@");
    record->timestamp_ms = strtoll(text, &end, 10);
    return end + strspn(end, ", ");
}

static void collect(test_pipeline *pipeline, weir_error *error) {
    const weir_record *output;
    check(error);
    while (weir_driver_pull(pipeline->driver, &output, 1))
        print_record(pipeline->outputs, sizeof pipeline->outputs, "", output);
    weir_driver_audit(pipeline->driver, &error);
    check(error);
}

const char *pipeline_push(test_pipeline *pipeline, const char *records) {
    pipeline->outputs[0] = 0;
    while (*records) {
        char topic[64];
        weir_record record;
        weir_error *error = NULL;
        records = pipeline_parse(records, topic, &record);
        weir_driver_push(pipeline->driver, &record, 1, &error);
        collect(pipeline, error);
    }
    return pipeline->outputs;
}

const char *pipeline_advance(test_pipeline *pipeline, int64_t elapsed_ms) {
    weir_error *error = NULL;
    pipeline->outputs[0] = 0;
    weir_driver_advance(pipeline->driver, elapsed_ms, &error);
    collect(pipeline, error);
    return pipeline->outputs;
}

static const char *after(test_pipeline *pipeline,
                         weir_status (*call)(weir_driver *, weir_error **)) {
    weir_error *error = NULL;
    pipeline->outputs[0] = 0;
    call(pipeline->driver, &error);
    collect(pipeline, error);
    return pipeline->outputs;
}

const char *pipeline_commit(test_pipeline *pipeline) {
    return after(pipeline, weir_driver_commit);
}

const char *pipeline_restart(test_pipeline *pipeline) {
    return after(pipeline, weir_driver_restart);
}

const char *pipeline_finish(test_pipeline *pipeline) {
    return after(pipeline, weir_driver_finish);
}

static const weir_ledger *snapshot(test_pipeline *pipeline) {
    weir_ledger_free(pipeline->ledger);
    assert_int_equal(weir_driver_ledger(pipeline->driver, &pipeline->ledger, NULL), WEIR_OK);
    return pipeline->ledger;
}

const weir_tally *pipeline_tally(test_pipeline *pipeline, const char *step) {
    const weir_tally *tally = weir_ledger_find(snapshot(pipeline), step);
    assert_non_null(tally);
    return tally;
}

const weir_advice *pipeline_advice(test_pipeline *pipeline, const char *kind) {
    const weir_ledger *ledger = snapshot(pipeline);
    const weir_advice *advice;
    for (size_t i = 0; (advice = weir_ledger_advice(ledger, i)); i++)
        if (!kind || strcmp(advice->kind, kind) == 0) break;
    return advice;
}

void assert_refused(weir_builder *builder, const char *words) {
    weir_error *error = NULL;
    assert_int_equal(weir_builder_check(builder, &error), WEIR_INVALID);
    if (!strstr(weir_error_message(error), words))
        fail_msg("\"%s\" lacks \"%s\"", weir_error_message(error), words);
    weir_error_free(error);
    weir_builder_free(builder);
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
