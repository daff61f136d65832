#include "files/ledger_json.h"

#include "files/original.h"
#include "format/convert.h"
#include "format/json.h"

#include <inttypes.h>

static void put_counts(weir_buf *out, const int64_t *counts, const char *(*name_of)(int32_t)) {
    const char *separator = "";
    weir_buf_add_text(out, "{");
    for (int32_t i = 0; name_of(i); i++) {
        if (counts[i] == 0) continue;
        weir_buf_add_format(out, "%s\"%s\": %" PRId64, separator, name_of(i), counts[i]);
        separator = ", ";
    }
    weir_buf_add_text(out, "}");
}

weir_status weir_put_ledger(weir_buf *out, const weir_ledger *ledger) {
    static const char *const kinds[] = {[WEIR_STEP_SOURCE] = "source",
                                        [WEIR_STEP_OPERATOR] = "operator",
                                        [WEIR_STEP_SINK] = "sink"};
    weir_buf_add_text(out, "{\"steps\": [");
    const weir_tally *tally = NULL;
    for (size_t i = 0; (tally = weir_ledger_step(ledger, i)) != NULL; i++) {
        weir_buf_add_text(out, i ? ",\n  {\"name\": " : "\n  {\"name\": ");
        weir_buf_add_json_string(out, weir_bytes_text(tally->step->name));
        weir_buf_add_format(out,
                            ", \"kind\": \"%s\", \"in\": %" PRId64 ", \"passed\": %" PRId64
                            ", \"absorbed\": %" PRId64 ", \"waiting\": %" PRId64 ", \"rejected\": ",
                            kinds[tally->step->kind], tally->in, tally->passed, tally->absorbed,
                            tally->waiting);
        put_counts(out, tally->reasons, weir_reason_name);
        weir_buf_add_format(out, ", \"out\": %" PRId64 ", \"warnings\": ", tally->out);
        put_counts(out, tally->warnings, weir_warning_name);
        weir_buf_add_text(out, "}");
    }
    weir_buf_add_text(out, "\n], \"advice\": [");
    const weir_advice *advice = NULL;
    for (size_t i = 0; (advice = weir_ledger_advice(ledger, i)) != NULL; i++) {
        weir_buf_add_text(out, i ? ",\n  {\"step\": " : "\n  {\"step\": ");
        weir_buf_add_json_string(out, weir_bytes_text(advice->step->name));
        weir_buf_add_format(out, ", \"kind\": \"%s\", \"amount_ms\": %" PRId64 ", \"text\": ",
                            advice->kind, advice->amount_ms);
        weir_buf_add_json_string(out, weir_bytes_text(advice->text));
        weir_buf_add_text(out, "}");
    }
    return weir_buf_add_text(out, "]}\n");
}

weir_status weir_write_ledger(weir_output *output, const weir_ledger *ledger, weir_error **error) {
    weir_buf text = {0};
    weir_status status = weir_put_ledger(&text, ledger) == WEIR_OK
                             ? weir_output_write(output, weir_buf_bytes(&text), error)
                             : weir_fail_memory(error);
    weir_buf_release(&text);
    return status;
}

static void put_string(weir_text *out, const char *name, weir_bytes text) {
    weir_text_add_string(out, name);
    if (text.data) {
        weir_json_print_string(out, text);
    } else {
        weir_text_add_string(out, "null");
    }
}

static void put_number(weir_text *out, const char *name, int64_t number, bool is_known) {
    char digits[WEIR_PRINT_SIZE] = "null";
    weir_text_add_string(out, name);
    weir_text_add(out, digits, is_known ? weir_print_integer(digits, number) : strlen(digits));
}

/* A step renders what it decoded as JSON. What could not be decoded is shown as text. */
static void put_content(weir_text *out, const char *name, weir_bytes bytes, bool is_json) {
    const weir_json *json =
        is_json && bytes.data ? weir_json_parse(out->scratch, bytes, NULL) : NULL;
    if (!json) {
        put_string(out, name, bytes);
        return;
    }
    weir_text_add_string(out, name);
    weir_json_print(out, json);
}

void weir_put_reject(weir_text *out, const weir_event *event, const char *topic) {
    const weir_record *record = event->record;
    const weir_record *shown = event->rendered ? event->rendered : record;
    bool was_decoded =
        shown->key.data != record->key.data || shown->value.data != record->value.data;
    put_string(out, "{\"reason\":", weir_bytes_text(weir_reason_name(event->reason)));
    put_string(out, ",\"step\":", weir_bytes_text(event->step->name));
    put_string(out, ",\"detail\":", weir_bytes_text(event->detail));
    put_string(out, ",\"topic\":", topic ? weir_bytes_text(topic) : WEIR_NULL);
    put_number(out, ",\"partition\":", record->partition, record->partition >= 0);
    put_number(out, ",\"offset\":", record->offset, record->offset >= 0);
    put_number(out, ",\"timestamp\":", record->timestamp_ms, record->timestamp_ms >= 0);
    put_content(out, ",\"key\":", shown->key, was_decoded);
    put_content(out, ",\"value\":", shown->value, was_decoded);
    weir_original original;
    if (weir_original_find(record->headers, &original)) {
        put_string(out, ",\"file\":", original.file);
        put_number(out, ",\"line\":", original.line, true);
        put_string(out, ",\"original\":", original.text);
    }
    weir_text_add_string(out, "}\n");
}
