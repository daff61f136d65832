/* The public functions with which a processor's callbacks read, write and scan their stores. They
 * lend a copy of each row, because the callback, or a step that it forwards to, may write the store
 * while the row is still in use. */
#include "api/processor.h"

enum {
    KEY_VALUE = 1 << WEIR_STORE_KEY_VALUE,
    WINDOW = 1 << WEIR_STORE_WINDOW,
    SESSION = 1 << WEIR_STORE_SESSION,
    VERSIONED = 1 << WEIR_STORE_VERSIONED,
    GLOBAL = VERSIONED << 1
};

weir_store *weir_processor_store(weir_processor *processor, const char *name) {
    if (weir_processor_status(processor) != WEIR_OK) return NULL;
    for (size_t i = 0; name && i < processor->config->store_count; i++)
        if (strcmp(processor->config->stores[i]->state.name, name) == 0)
            return &processor->stores[i];
    weir_processor_fail(processor, "'%s' is not one of its `stores`", name ? name : "");
    return NULL;
}

static int kind_of(const weir_store *store) {
    const weir_node *node = store->step->node;
    return node->is_global ? GLOBAL : 1 << ((const weir_store_config *)node->config)->kind;
}

static weir_status fail(weir_store *store, const char *call, const char *mistake) {
    return weir_processor_fail(store->processor, "%s on '%s': %s", call,
                               store->step->node->state.name, mistake);
}

/* Checks a call that suits those kinds of store, and gives `entry` its key. */
static weir_status address(weir_store *store, const char *call, int kinds, const weir_bytes *key,
                           weir_window *entry) {
    if (!store) return WEIR_FAILED;
    WEIR_TRY(weir_processor_status(store->processor));
    if (!(kind_of(store) & kinds))
        return fail(store, call,
                    kind_of(store) == GLOBAL ? "a global table takes only weir_store_get and scans"
                                             : "this kind of store does not take that call");
    if (!key || !key->data) return fail(store, call, "the key is null");
    if (entry->timestamp_ms < 0 || entry->start_ms < 0)
        return fail(store, call, "a time is negative");
    if (entry->start_ms > entry->end_ms) return fail(store, call, "the start is after the end");
    entry->key = *key;
    if (kind_of(store) == WINDOW)
        entry->end_ms = weir_time_add(entry->start_ms, store->step->node->output.windowing.size_ms);
    return WEIR_OK;
}

static weir_status copy_row(weir_record *row, weir_buf *copy) {
    weir_buf_assign(copy, row->key);
    WEIR_TRY(weir_buf_add(copy, row->value));
    row->key.data = copy->data;
    row->value.data = copy->data + row->key.size;
    return WEIR_OK;
}

static weir_status read_entry(weir_store *store, weir_window *entry) {
    weir_step *step = store->step;
    if (!step->node->is_global) return weir_store_read(step, entry);
    weir_record at = weir_record_blank(store->processor->time_ms);
    at.key = entry->key;
    weir_row row;
    WEIR_TRY(step->node->op->lookup(step, &at, at.timestamp_ms, &row));
    entry->value = row.value;
    entry->timestamp_ms = row.timestamp_ms;
    return WEIR_OK;
}

static weir_status get(weir_store *store, const char *call, int kinds, const weir_bytes *key,
                       weir_window entry, const weir_record **row) {
    if (row) *row = NULL;
    WEIR_TRY(address(store, call, kinds, key, &entry));
    if (!row) return fail(store, call, "`row` is NULL");
    WEIR_TRY(weir_processor_keep(store->processor, read_entry(store, &entry)));
    if (!entry.value.data) return WEIR_OK;
    store->row = weir_record_blank(0);
    weir_window_to_record(&entry, &store->row);
    if (!(kind_of(store) & (WINDOW | SESSION)))
        store->row.window_start_ms = store->row.window_end_ms = store->row.flags = 0;
    weir_buf fresh = store->spare;
    store->spare = store->copy;
    store->copy = fresh;
    WEIR_TRY(weir_processor_keep(store->processor, copy_row(&store->row, &store->copy)));
    *row = &store->row;
    return WEIR_OK;
}

/* The time up to which a write may expire old entries. Normally that is the time of the write. But
 * other senders of a hop, or a step that owes outputs, may still bring earlier records, and then
 * the store must follow the processor's clock, which waits for them. */
static int64_t expiry_limit(const weir_processor *processor) {
    const weir_step *step = &processor->step;
    bool is_held = step->links.has_held_limit;
    for (size_t i = 0; i < step->links.limit_count; i++)
        is_held |= *step->links.limits[i] != WEIR_END_OF_TIME;
    return is_held ? weir_processor_time(processor) : WEIR_END_OF_TIME;
}

static weir_status put(weir_store *store, const char *call, int kinds, const weir_bytes *key,
                       weir_window entry, const weir_bytes *value) {
    WEIR_TRY(address(store, call, kinds, key, &entry));
    weir_processor *processor = store->processor;
    if (value && value->data) entry.value = *value;
    if (kind_of(store) == WINDOW) entry.timestamp_ms = processor->time_ms;
    return weir_processor_keep(processor,
                               weir_store_write(store->step, &entry, expiry_limit(processor)));
}

static weir_window at_time(int64_t time_ms) {
    return (weir_window){.start_ms = time_ms, .end_ms = time_ms, .timestamp_ms = time_ms};
}

static weir_window in_session(int64_t start_ms, int64_t end_ms) {
    return (weir_window){.start_ms = start_ms, .end_ms = end_ms, .timestamp_ms = end_ms};
}

weir_status weir_store_get(weir_store *store, const weir_bytes *key, const weir_record **row) {
    return get(store, __func__, KEY_VALUE | VERSIONED | GLOBAL, key, at_time(WEIR_END_OF_TIME),
               row);
}

weir_status weir_store_put(weir_store *store, const weir_bytes *key, const weir_bytes *value) {
    weir_window entry = at_time(store ? store->processor->time_ms : 0);
    return put(store, __func__, KEY_VALUE | VERSIONED, key, entry, value);
}

weir_status weir_store_get_at(weir_store *store, const weir_bytes *key, int64_t time_ms,
                              const weir_record **row) {
    return get(store, __func__, WINDOW | VERSIONED, key, at_time(time_ms), row);
}

weir_status weir_store_put_at(weir_store *store, const weir_bytes *key, int64_t time_ms,
                              const weir_bytes *value) {
    return put(store, __func__, KEY_VALUE | WINDOW | VERSIONED, key, at_time(time_ms), value);
}

weir_status weir_store_get_session(weir_store *store, const weir_bytes *key, int64_t start_ms,
                                   int64_t end_ms, const weir_record **row) {
    return get(store, __func__, SESSION, key, in_session(start_ms, end_ms), row);
}

weir_status weir_store_put_session(weir_store *store, const weir_bytes *key, int64_t start_ms,
                                   int64_t end_ms, const weir_bytes *value) {
    return put(store, __func__, SESSION, key, in_session(start_ms, end_ms), value);
}

/* ---- Scans ---- */

static weir_cursor *free_cursor(weir_processor *processor) {
    for (weir_cursor *cursor = processor->cursors; cursor; cursor = cursor->next)
        if (!cursor->store) return cursor;
    weir_heap *heap = processor->step.context->heap;
    weir_cursor *cursor = weir_heap_alloc(heap, sizeof *cursor);
    if (!cursor) return NULL;
    *cursor = (weir_cursor){.next = processor->cursors, .copy = weir_buf_on(heap)};
    weir_query_init(&cursor->query, heap);
    return processor->cursors = cursor;
}

static weir_status start_scan(weir_store *store, const weir_query_options *given,
                              weir_cursor **out) {
    weir_processor *processor = store->processor;
    weir_query_options options;
    WEIR_TRY(weir_processor_status(processor));
    WEIR_TRY(weir_processor_read_options(processor, given, &options, sizeof options, "query"));
    const char *mistake = options.after.data ? "a scan takes no `after`"
                                             : weir_query_mistake(store->step->node, &options);
    if (mistake) return fail(store, "weir_store_scan", mistake);
    weir_cursor *cursor = free_cursor(processor);
    if (!cursor) return weir_processor_keep(processor, WEIR_NO_MEMORY);
    WEIR_TRY(weir_processor_keep(processor, weir_query_set(&cursor->query, &options)));
    cursor->store = store;
    cursor->left = options.limit ? options.limit : INT64_MAX;
    *out = cursor;
    return WEIR_OK;
}

weir_cursor *weir_store_scan(weir_store *store, const weir_query_options *options) {
    weir_cursor *cursor = NULL;
    return store && start_scan(store, options, &cursor) == WEIR_OK ? cursor : NULL;
}

const weir_record *weir_cursor_next(weir_cursor *cursor) {
    if (!cursor || !cursor->store || !cursor->left) return NULL;
    weir_processor *processor = cursor->store->processor;
    if (weir_processor_status(processor) != WEIR_OK) return NULL;
    /* An input record may be lent by the state of an earlier step. Nothing else is. */
    weir_status status = weir_query_next(&cursor->query, cursor->store->step, !processor->input);
    cursor->left = cursor->query.found ? cursor->left - 1 : 0;
    cursor->row = cursor->query.row;
    if (status == WEIR_OK && cursor->query.found) status = copy_row(&cursor->row, &cursor->copy);
    return weir_processor_keep(processor, status) == WEIR_OK && cursor->query.found ? &cursor->row
                                                                                    : NULL;
}

void weir_cursor_close(weir_cursor *cursor) {
    if (cursor) cursor->store = NULL;
}
