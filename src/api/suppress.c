/* The builder's call that suppresses a table's updates. It works out how long operators/suppress.c
 * must hold each one, from the time limit or from the table's windows. */
#include "api/call.h"

#include "operators/suppress.h"
#include "topology/tables.h"
#include <weir/table.h>

/* How long after its end a window closes. Sliding and session windows include their end. */
static int64_t closing_delay(const weir_windowing *windowing) {
    if (windowing->kind == WEIR_WINDOW_TIME) return windowing->grace_ms;
    int64_t gap_ms = windowing->kind == WEIR_WINDOW_SESSION ? windowing->size_ms : 0;
    return weir_time_add(weir_time_add(windowing->grace_ms, gap_ms), 1);
}

static bool check(weir_builder *builder, const weir_builder_call *call, const weir_node *from,
                  const weir_suppress_options *options) {
    bool closes =
        from->output.windowing.aggregated && from->output.windowing.kind != WEIR_WINDOW_UNLIMITED;
    weir_call_require(builder, call, !from->output.is_versioned,
                      "a versioned table cannot be suppressed, since its history would be lost");
    weir_call_require(builder, call,
                      (options->time_limit_ms >= 0 || options->time_limit_ms == WEIR_ZERO_MS) &&
                          options->max_records >= 0 && options->max_bytes >= 0,
                      "a limit is negative");
    weir_call_require(builder, call,
                      options->when_full >= 0 && options->when_full <= WEIR_WHEN_FULL_EMIT_EARLY,
                      "`when_full` is not a WEIR_WHEN_FULL_ value");
    weir_call_require(builder, call, options->time_limit_ms || closes,
                      "its input has no windows that close; aggregate in windows first, or set "
                      "`time_limit_ms`");
    return weir_call_require(builder, call,
                             options->time_limit_ms || options->when_full == WEIR_WHEN_FULL_STOP,
                             "a result emitted early is not final; set `time_limit_ms`");
}

weir_table *weir_table_suppress(weir_builder *builder, weir_table *table, const char *name,
                                const weir_suppress_options *given) {
    weir_suppress_options options;
    weir_builder_call call;
    if (!WEIR_CALL_BEGIN(builder, name, suppress, given, &options, &call)) return NULL;
    weir_node *from = weir_call_table(builder, &call, table);
    if (!from || !check(builder, &call, from, &options)) return NULL;
    weir_suppression config = {.until_close = !options.time_limit_ms,
                               .emits_early = options.when_full == WEIR_WHEN_FULL_EMIT_EARLY,
                               .hold_ms = options.time_limit_ms
                                              ? weir_call_duration(options.time_limit_ms)
                                              : closing_delay(&from->output.windowing),
                               .max_records = options.max_records ? options.max_records : INT64_MAX,
                               .max_bytes = options.max_bytes ? options.max_bytes : INT64_MAX};
    weir_graph_need_old(builder, from);
    weir_node *node =
        weir_graph_add(builder, &(weir_node_spec){&weir_suppress_operator, &call, NULL, &from, 1,
                                                  &config, sizeof config, .keeps_format = true});
    if (!node) return NULL;
    node->output.is_table = true;
    bool counts_from_end = config.until_close && from->output.windowing.kind != WEIR_WINDOW_SESSION;
    weir_node_hold_results(
        node, weir_time_add(config.hold_ms, counts_from_end ? from->output.windowing.size_ms : 0));
    weir_graph_add_part(builder, node, (weir_kv_spec){0});
    weir_graph_add_part(builder, node, (weir_kv_spec){.ordered = true});
    weir_graph_settings(builder, node, "until %s", config.until_close ? "closed" : "a time limit");
    return weir_as_table(builder, node);
}
