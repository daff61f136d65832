#include "operators/query.h"

void weir_query_init(weir_store_query *query, weir_heap *heap) {
    weir_buf empty = weir_buf_on(heap);
    *query = (weir_store_query){
        .low = empty, .high = empty, .last_key = empty, .scratch = {empty, empty, empty, empty}};
}

void weir_query_release(weir_store_query *query) {
    weir_buf_release(&query->low);
    weir_buf_release(&query->high);
    weir_buf_release(&query->last_key);
    for (size_t i = 0; i < WEIR_COUNT(query->scratch); i++) weir_buf_release(&query->scratch[i]);
}

static bool is_time(int64_t option_ms) {
    return option_ms >= 0 || option_ms == WEIR_ZERO_MS;
}

static int64_t time_or(int64_t option_ms, int64_t default_ms) {
    return option_ms ? weir_max(option_ms, 0) : default_ms;
}

const char *weir_query_mistake(const weir_node *node, const weir_query_options *options) {
    const weir_bytes *all[] = {&options->key, &options->from_key, &options->to_key,
                               &options->prefix, &options->after};
    for (size_t i = 0; i < WEIR_COUNT(all); i++)
        if (!all[i]->data && all[i]->size) return "a key of the query has a size but no data";
    if (!is_time(options->from_ms) || !is_time(options->to_ms) || !is_time(options->as_of_ms))
        return "a time of the query is negative";
    if (options->limit < 0) return "`limit` is negative";
    if ((options->from_ms || options->to_ms) && node->output.windowing.kind == WEIR_WINDOW_NONE)
        return "`from_ms` and `to_ms` choose windows, and this store has none";
    if (options->as_of_ms && !node->output.is_versioned)
        return "`as_of_ms` needs a versioned store; give the table a `history_ms`";
    return NULL;
}

static weir_status raise_low(weir_store_query *query, weir_bytes low) {
    if (!low.data || weir_bytes_compare(low, weir_buf_bytes(&query->low)) <= 0) return WEIR_OK;
    return weir_buf_assign(&query->low, low);
}

static weir_status lower_high(weir_store_query *query, const weir_buf *high) {
    WEIR_TRY(high->status);
    if (!query->high.is_null &&
        weir_bytes_compare(weir_buf_bytes(high), weir_buf_bytes(&query->high)) >= 0)
        return WEIR_OK;
    return weir_buf_assign(&query->high, weir_buf_bytes(high));
}

static weir_status end_at_key(weir_store_query *query, weir_bytes last) {
    if (!last.data) return WEIR_OK;
    weir_buf *high = &query->scratch[0];
    weir_buf_assign(high, last);
    weir_buf_add_u8(high, 0);
    return lower_high(query, high);
}

static weir_status end_with_prefix(weir_store_query *query, weir_bytes prefix) {
    while (prefix.size && prefix.data[prefix.size - 1] == UINT8_MAX) prefix.size--;
    if (!prefix.size) return WEIR_OK;
    weir_buf *high = &query->scratch[0];
    WEIR_TRY(weir_buf_assign(high, prefix));
    high->own[prefix.size - 1]++;
    return lower_high(query, high);
}

weir_status weir_query_set(weir_store_query *query, const weir_query_options *options) {
    query->one_key = options->key.data != NULL;
    query->reverse = options->reverse != 0;
    query->from_ms = time_or(options->from_ms, 0);
    query->to_ms = time_or(options->to_ms, WEIR_END_OF_TIME);
    query->as_of_ms = time_or(options->as_of_ms, WEIR_END_OF_TIME);
    query->inclusive = query->found = false;
    weir_buf_assign(&query->last_key, WEIR_NULL);
    weir_buf_assign(&query->high, WEIR_NULL);
    WEIR_TRY(weir_buf_assign(&query->low, options->key));
    WEIR_TRY(raise_low(query, options->from_key));
    WEIR_TRY(raise_low(query, options->prefix));
    WEIR_TRY(end_at_key(query, options->key));
    WEIR_TRY(end_at_key(query, options->to_key));
    return end_with_prefix(query, options->prefix);
}

int weir_query_compare_key(const weir_store_query *query, weir_bytes key) {
    bool below = weir_bytes_compare(key, weir_buf_bytes(&query->low)) < 0;
    bool above = !query->high.is_null && weir_bytes_compare(key, weir_buf_bytes(&query->high)) >= 0;
    if (query->reverse ? below : above) return 1;
    return below || above ? -1 : 0;
}

bool weir_query_is_ahead(const weir_store_query *query, weir_bytes store_key) {
    if (query->last_key.is_null) return true;
    int order = weir_bytes_compare(store_key, weir_buf_bytes(&query->last_key));
    return order ? (order < 0) == query->reverse : query->inclusive;
}

weir_status weir_query_found(weir_store_query *query, weir_bytes store_key) {
    assert(!WEIR_SLOW_CHECKS || weir_query_is_ahead(query, store_key)); /* Q1 */
    query->found = true;
    query->inclusive = false;
    return weir_buf_assign(&query->last_key, store_key);
}
