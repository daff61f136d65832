/* Local state: each symbol's lowest and highest price in each minute. Trades are keyed by symbol
 * already, so every task has all it needs and nothing is repartitioned. */
#include "demo.h"

#include <stdlib.h>
#include <string.h>

typedef struct range {
    double low, high;
} range;

static weir_status widen(void *user, const weir_record *trade, weir_buf *aggregate) {
    (void)user;
    demo_string copy = demo_read(trade->value);
    char *end;
    double price = strtod(copy.text, &end);
    if (end == copy.text || *end) return weir_buf_fail(aggregate, "the price is not a number");

    range seen = {price, price};
    if (weir_buf_size(aggregate)) memcpy(&seen, weir_buf_data(aggregate), sizeof seen);
    if (price < seen.low) seen.low = price;
    if (price > seen.high) seen.high = price;
    weir_buf_clear(aggregate);
    return weir_buf_append(aggregate, &seen, sizeof seen);
}

static weir_status as_text(void *user, const weir_record *result, weir_buf *out) {
    (void)user;
    range seen;
    memcpy(&seen, result->value.data, sizeof seen);
    return demo_print(out, "%.2f to %.2f", seen.low, seen.high);
}

int main(void) {
    weir_builder *b = weir_builder_new();
    weir_table *ranges = weir_stream_aggregate(
        b, weir_stream_from(b, "trades", NULL), "ranges",
        WEIR_OPTIONS(aggregate, .add = widen, .window_ms = 60000, .emit = WEIR_EMIT_FINAL));
    ranges = weir_table_map_values(b, ranges, "text", WEIR_OPTIONS(map_values, .value = as_text));
    weir_table_to(b, ranges, "price-ranges", NULL);

    return demo_run(b, (demo_event[]){{"trades", "ACME", "10.50", 1000},
                                      {"trades", "ACME", "9.75", 20000},
                                      {"trades", "ACME", "n/a", 30000},
                                      {"trades", "ACME", "11.25", 40000},
                                      {"trades", "ACME", "12.00", 61000},
                                      {0}});
}
