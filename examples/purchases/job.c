/* A purchase is "user,item,cents" under its own id, and a user is "name,region" under theirs. */
#include "job.h"

#include <string.h>

static weir_status buyer_of(void *user, const weir_record *purchase, weir_buf *out) {
    (void)user;
    const weir_bytes *row = &purchase->value;
    const uint8_t *comma = row->data ? memchr(row->data, ',', row->size) : NULL;
    if (!comma) return weir_buf_fail(out, "a purchase is user,item,cents");
    return weir_buf_append(out, row->data, (size_t)(comma - row->data));
}

/* The result is keyed by the buyer, so its value leaves the buyer out. */
static weir_status enrich(void *user, const weir_match *match, weir_buf *out) {
    (void)user;
    size_t skipped = match->record->key.size + 1;
    weir_buf_append(out, match->left.data + skipped, match->left.size - skipped);
    weir_buf_append(out, ",", 1); /* a failure sticks to `out`, so only the last is checked */
    return weir_buf_append(out, match->right.data, match->right.size);
}

void add_purchases_job(weir_builder *builder) {
    weir_stream *purchases = weir_stream_from(builder, "purchases", NULL);
    weir_table *users = weir_table_from(builder, "users", WEIR_OPTIONS(source, .load_first = 1));
    weir_stream *enriched =
        weir_stream_join_table(builder, purchases, users, "buyers",
                               WEIR_OPTIONS(join, .foreign_key = buyer_of, .joiner = enrich));
    weir_stream_to(builder, enriched, "enriched", NULL);
}
