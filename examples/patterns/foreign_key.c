/* A foreign-key join: every order with its customer's current address. The result follows a change
 * on either side, and keeps the order's key. An order is "<customer>,<item>". */
#include "demo.h"

#include <string.h>

static weir_status customer_of(void *user, const weir_record *order, weir_buf *out) {
    (void)user;
    const uint8_t *comma = memchr(order->value.data, ',', order->value.size);
    if (!comma) return weir_buf_fail(out, "the order names no customer");
    return weir_buf_append(out, order->value.data, (size_t)(comma - order->value.data));
}

static weir_status address(void *user, const weir_match *match, weir_buf *out) {
    (void)user;
    return demo_print(out, "%s to %s", demo_read(match->left).text, demo_read(match->right).text);
}

int main(void) {
    weir_builder *b = weir_builder_new();
    weir_table *orders = weir_table_from(b, "orders", NULL);
    weir_table *customers = weir_table_from(b, "customers", NULL);
    weir_table *shipments =
        weir_table_join_foreign(b, orders, customers, "ship",
                                WEIR_OPTIONS(join, .foreign_key = customer_of, .joiner = address));
    weir_table_to(b, shipments, "shipments", NULL);

    return demo_run(b, (demo_event[]){{"customers", "ana", "Lisbon", 1000},
                                      {"orders", "o1", "ana,lamp", 2000},
                                      {"orders", "o2", "ben,desk", 3000},
                                      {"customers", "ben", "Nairobi", 4000},
                                      {"customers", "ana", "Porto", 5000},
                                      {"orders", "o2", NULL, 6000},
                                      {0}});
}
