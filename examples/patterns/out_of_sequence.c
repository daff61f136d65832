/* Out-of-sequence events: readings per minute from a device that is sometimes offline. A reading
 * that comes within the grace corrects its minute's count. One that comes later is rejected, with
 * the grace that would have kept it. */
#include "demo.h"

static weir_status as_text(void *user, const weir_record *count, weir_buf *out) {
    (void)user;
    return demo_print(out, "%lld", demo_count(count->value));
}

int main(void) {
    weir_builder *b = weir_builder_new();
    weir_table *counts =
        weir_stream_count(b, weir_stream_from(b, "readings", NULL), "per-minute",
                          WEIR_OPTIONS(aggregate, .window_ms = 60000, .grace_ms = 30000));
    counts = weir_table_map_values(b, counts, "text", WEIR_OPTIONS(map_values, .value = as_text));
    weir_table_to(b, counts, "readings-per-minute", NULL);

    return demo_run(b, (demo_event[]){{"readings", "meter", "20.1", 10000},
                                      {"readings", "meter", "20.4", 70000},
                                      {"readings", "meter", "20.2", 50000},
                                      {"readings", "meter", "20.6", 100000},
                                      {"readings", "meter", "20.3", 55000},
                                      {0}});
}
