/* Writes everything that the status page shows as one JSON object, which page/status.js fetches. A
 * figure that is not known is -1. */
#include "base/clocks.h"
#include "files/ledger_json.h"
#include "http/figures.h"

#include <inttypes.h>

static void put_string(weir_buf *out, const char *before, const char *text) {
    weir_buf_add_text(out, before);
    weir_buf_add_json_string(out, weir_bytes_text(text));
}

static void put_number(weir_buf *out, const char *name, int64_t number) {
    weir_buf_add_format(out, ",\"%s\":%" PRId64, name, number);
}

static void put_graph(weir_buf *out, const weir_ledger *ledger) {
    weir_buf_add_text(out, ",\"graph\":[");
    for (size_t i = 0; i < weir_ledger_step_count(ledger); i++) {
        const weir_step_info *step = weir_ledger_step(ledger, i)->step;
        put_string(out, i ? ",{\"operation\":" : "{\"operation\":", step->operation);
        put_string(out, ",\"detail\":", step->detail);
        put_string(out, ",\"topic\":", step->topic_count ? step->topics[0] : "");
        weir_buf_add_text(out, ",\"parents\":[");
        for (size_t p = 0; p < step->parent_count; p++)
            weir_buf_add_format(out, "%s%zu", p ? "," : "", step->parents[p]);
        weir_buf_add_text(out, "]}");
    }
    weir_buf_add_text(out, "]");
}

static void put_inputs(weir_buf *out, const weir_report *report) {
    weir_buf_add_text(out, ",\"inputs\":[");
    for (size_t i = 0; i < report->input_count; i++) {
        const weir_input_report *input = report->inputs[i];
        put_string(out, i ? ",{\"topic\":" : "{\"topic\":", input->topic);
        put_number(out, "partition", input->partition);
        put_number(out, "lag", input->lag);
        put_number(out, "clock_ms", input->clock_ms);
        put_number(out, "awaited_ms", input->awaited_ms);
        put_number(out, "awaited_partition", input->awaited_partition);
        weir_buf_add_format(out, ",\"is_hop\":%s}", input->is_hop ? "true" : "false");
    }
    weir_buf_add_text(out, "]");
}

static void put_stores(weir_buf *out, const weir_report *report) {
    weir_buf_add_text(out, ",\"stores\":[");
    for (size_t i = 0; i < report->store_count; i++) {
        const weir_store_report *store = report->stores[i];
        put_string(out, i ? ",{\"name\":" : "{\"name\":", store->name);
        put_number(out, "partition", store->partition);
        put_number(out, "entries", store->entries);
        put_number(out, "memory_bytes", store->memory_bytes);
        put_number(out, "disk_bytes", store->disk_bytes);
        put_number(out, "restored", store->restored);
        put_number(out, "to_restore", store->to_restore);
        weir_buf_add_format(out, ",\"is_restoring\":%s}", store->is_restoring ? "true" : "false");
    }
    weir_buf_add_text(out, "]");
}

void weir_put_status(weir_buf *out, const weir_figures *figures, weir_recent *recent,
                     bool shows_rejects) {
    const weir_report *report = figures->report;
    put_string(out, "{\"app\":", figures->id);
    put_string(out, ",\"version\":", weir_version());
    put_string(out, ",\"phase\":", weir_app_phase_name(report->phase));
    put_number(out, "wall_ms", weir_wall_clock_ms());
    put_number(out, "lag", weir_known_lag(report));
    put_number(out, "skipped", report->skipped);
    put_number(out, "commits", report->commits);
    put_number(out, "aborts", report->aborts);
    put_number(out, "commit_last_ms", report->commit_last_ms);
    put_number(out, "memory_bytes", report->memory_bytes);
    put_number(out, "memory_limit_bytes", report->memory_limit_bytes);
    put_number(out, "partition_count", report->partition_count);
    put_number(out, "partitions_owned", report->partitions_owned);
    put_graph(out, figures->ledger);
    put_inputs(out, report);
    put_stores(out, report);
    weir_buf_add_text(out, ",\"ledger\":");
    weir_put_ledger(out, figures->ledger);
    weir_buf_add_text(out, ",");
    weir_buf_add_format(out, "\"shows_rejects\":%s,", shows_rejects ? "true" : "false");
    weir_recent_put(recent, shows_rejects, out);
    weir_buf_add_text(out, "}\n");
}
