/* Rows are ordered by their key in the store, and then by partition. Each partition adds its rows
 * until one of them would overfill a page. The merged list is cut in the same way, so it has one
 * row too many exactly if there is a next page. The rows become the caller's memory, and so are not
 * charged to the budget. */
#include "api/paged_query.h"

#include "api/call.h"
#include "base/error.h"
#include "operators/query.h"

#include <stdlib.h>

/* A token is its version, the direction, and the partition and store key of the last row. */
enum { TOKEN_VERSION = 1, TOKEN_HEAD_SIZE = 6 };

typedef struct row {
    weir_record record;
    weir_bytes store_key;
    size_t size;
    uint8_t bytes[];
} row;

struct weir_page {
    row **rows;
    size_t count, capacity;
    int32_t *partitions;
    size_t partition_count;
    weir_buf token;
    weir_bytes next;
};

struct weir_paged_query {
    const weir_node *node;
    weir_store_query query;
    size_t limit;
    weir_buf after; /* a token, or null */
    weir_page *page;
};

static weir_status check(const weir_node *node, const weir_query_options *options,
                         weir_error **error) {
    const char *name = node->state.name;
    const char *mistake = weir_query_mistake(node, options);
    if (mistake) return weir_fail_at(error, WEIR_INVALID, name, "%s", mistake);
    if (options->limit > WEIR_QUERY_MAX_ROWS)
        return weir_fail_at(error, WEIR_INVALID, name,
                            "a page has at most %d rows; lower `limit` and use `after`",
                            WEIR_QUERY_MAX_ROWS);
    const weir_bytes *after = &options->after;
    if (after->data && (after->size < TOKEN_HEAD_SIZE || after->data[0] != TOKEN_VERSION ||
                        after->data[1] != (options->reverse != 0)))
        return weir_fail_at(error, WEIR_INVALID, name,
                            "`after` is not from weir_page_token for this query");
    return WEIR_OK;
}

weir_status weir_paged_query_new(const weir_graph *graph, weir_heap *heap, const char *store,
                                 const weir_query_options *given, weir_paged_query **paged,
                                 weir_error **error) {
    *paged = NULL;
    weir_query_options options;
    WEIR_TRY(weir_options_read(given, &options, sizeof options, "query", error));
    if (!store) return weir_fail(error, WEIR_INVALID, "a query needs the name of a store");
    const weir_node *node = weir_graph_find_store(graph, store);
    if (!node)
        return weir_fail(error, WEIR_NOT_FOUND,
                         "no store is called '%.200s'; name an aggregate, a processor's store, or "
                         "a table with `stored` set",
                         store);
    WEIR_TRY(check(node, &options, error));

    weir_paged_query *made = calloc(1, sizeof *made);
    if (!made) return weir_fail_memory(error);
    made->node = node;
    made->limit = options.limit ? (size_t)options.limit : WEIR_QUERY_DEFAULT_ROWS;
    made->page = calloc(1, sizeof *made->page);
    weir_query_init(&made->query, heap);
    if (!made->page || weir_query_set(&made->query, &options) != WEIR_OK ||
        weir_buf_assign(&made->after, options.after) != WEIR_OK) {
        weir_paged_query_free(made);
        return weir_fail_memory(error);
    }
    *paged = made;
    return WEIR_OK;
}

void weir_paged_query_free(weir_paged_query *paged) {
    if (!paged) return;
    weir_query_release(&paged->query);
    weir_buf_release(&paged->after);
    weir_page_free(paged->page);
    free(paged);
}

/* ---- Collecting ---- */

static weir_bytes place_copy(uint8_t **at, weir_bytes bytes) {
    weir_bytes copy = {*at, bytes.size};
    if (bytes.size) memcpy(*at, bytes.data, bytes.size);
    *at += bytes.size;
    return copy;
}

static weir_status add_row(weir_page *page, const weir_store_query *query, int32_t partition) {
    if (page->count == page->capacity) {
        size_t capacity = page->capacity * 2 + 16;
        row **rows = realloc(page->rows, capacity * sizeof(row *));
        if (!rows) return WEIR_NO_MEMORY;
        page->rows = rows;
        page->capacity = capacity;
    }
    size_t size = sizeof(row) + query->last_key.size + query->row.key.size + query->row.value.size;
    row *made = malloc(size);
    if (!made) return WEIR_NO_MEMORY;
    uint8_t *at = made->bytes;
    made->size = size;
    made->store_key = place_copy(&at, weir_buf_bytes(&query->last_key));
    made->record = query->row;
    made->record.key = place_copy(&at, query->row.key);
    made->record.value = place_copy(&at, query->row.value);
    made->record.partition = partition;
    page->rows[page->count++] = made;
    return WEIR_OK;
}

static bool overfills(const weir_paged_query *paged, size_t count, size_t bytes) {
    return count > paged->limit || (count > 1 && bytes > WEIR_QUERY_MAX_BYTES);
}

/* How many of the rows fit in a page. */
static size_t count_fitting(const weir_paged_query *paged) {
    const weir_page *page = paged->page;
    size_t count = 0;
    for (size_t bytes = 0; count < page->count; count++) {
        bytes += page->rows[count]->size;
        if (overfills(paged, count + 1, bytes)) break;
    }
    return count;
}

static void cut(weir_page *page, size_t count) {
    while (page->count > count) free(page->rows[--page->count]);
}

static int ascending(const void *left, const void *right) {
    const row *a = *(row *const *)left;
    const row *b = *(row *const *)right;
    int order = weir_bytes_compare(a->store_key, b->store_key);
    return order ? order : a->record.partition - b->record.partition;
}

static int descending(const void *left, const void *right) {
    return -ascending(left, right);
}

static weir_status rewind_query(weir_paged_query *paged, int32_t partition) {
    weir_store_query *query = &paged->query;
    weir_bytes token = weir_buf_bytes(&paged->after);
    query->inclusive = false;
    if (!token.data) return weir_buf_assign(&query->last_key, WEIR_NULL);
    int32_t reached = (int32_t)weir_get_u32(token.data + 2);
    query->inclusive = query->reverse ? partition < reached : partition > reached;
    return weir_buf_assign(&query->last_key, weir_bytes_after(token, TOKEN_HEAD_SIZE));
}

static weir_status collect(weir_paged_query *paged, weir_step *step, int32_t partition) {
    weir_page *page = paged->page;
    WEIR_TRY(rewind_query(paged, partition));
    for (size_t count = 0, bytes = 0; !overfills(paged, count, bytes); count++) {
        WEIR_TRY(weir_query_next(&paged->query, step, true));
        if (!paged->query.found) break;
        WEIR_TRY(add_row(page, &paged->query, partition));
        bytes += page->rows[page->count - 1]->size;
    }
    if (page->count)
        qsort(page->rows, page->count, sizeof(row *),
              paged->query.reverse ? descending : ascending);
    cut(page, count_fitting(paged) + 1);
    return WEIR_OK;
}

/* WEIR_SKIP if it is listed already. */
static weir_status list_partition(weir_page *page, int32_t partition) {
    size_t at = 0;
    while (at < page->partition_count && page->partitions[at] < partition) at++;
    if (at < page->partition_count && page->partitions[at] == partition) return WEIR_SKIP;
    int32_t *all = realloc(page->partitions, (page->partition_count + 1) * sizeof *all);
    if (!all) return WEIR_NO_MEMORY;
    memmove(all + at + 1, all + at, (page->partition_count++ - at) * sizeof *all);
    all[at] = partition;
    page->partitions = all;
    return WEIR_OK;
}

weir_status weir_paged_query_ask(weir_paged_query *paged, const weir_slot *slot,
                                 weir_error **error) {
    weir_step *step = weir_slot_step(slot, paged->node);
    if (!step) return WEIR_OK;
    int32_t partition = paged->node->is_global ? WEIR_GLOBAL_SLOT : step->context->partition;
    weir_status status = list_partition(paged->page, partition);
    if (status == WEIR_OK) status = collect(paged, step, partition);
    if (status == WEIR_OK || status == WEIR_SKIP) return WEIR_OK;
    return weir_fail_at(error, status, paged->node->state.name, "partition %d cannot be read: %s",
                        (int)partition, weir_status_name(status));
}

weir_status weir_paged_query_finish(weir_paged_query *paged, weir_page **page, weir_error **error) {
    weir_page *made = paged->page;
    size_t count = count_fitting(paged);
    *page = NULL;
    if (count < made->count) {
        const row *last = made->rows[count - 1];
        uint8_t head[TOKEN_HEAD_SIZE] = {TOKEN_VERSION, paged->query.reverse};
        weir_put_u32(head + 2, (uint32_t)last->record.partition);
        weir_buf_assign(&made->token, weir_bytes_of(head, sizeof head));
        if (weir_buf_add(&made->token, last->store_key) != WEIR_OK) return weir_fail_memory(error);
        made->next = weir_buf_bytes(&made->token);
        cut(made, count);
    }
    *page = made;
    paged->page = NULL;
    return WEIR_OK;
}

/* ---- Pages ---- */

void weir_page_free(weir_page *page) {
    if (!page) return;
    cut(page, 0);
    free(page->rows);
    free(page->partitions);
    weir_buf_release(&page->token);
    free(page);
}

size_t weir_page_row_count(const weir_page *page) {
    return page ? page->count : 0;
}

const weir_record *weir_page_row(const weir_page *page, size_t index) {
    return index < weir_page_row_count(page) ? &page->rows[index]->record : NULL;
}

const weir_bytes *weir_page_token(const weir_page *page) {
    return page && page->next.data ? &page->next : NULL;
}

const int32_t *weir_page_partitions(const weir_page *page, size_t *count) {
    if (count) *count = page ? page->partition_count : 0;
    return page ? page->partitions : NULL;
}
