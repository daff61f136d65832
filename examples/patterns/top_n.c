/* Two-phase aggregation: the two most viewed pages of each minute. Every task counts its own pages,
 * and only the final counts travel to the one task that ranks them. The ranking needs no grace,
 * because its clock waits for the counts that each task still holds. */
#include "demo.h"

#include <stdlib.h>
#include <string.h>

enum { TOP = 2, MINUTE_MS = 60000 };

typedef struct rank {
    long long views;
    demo_string page;
} rank;

static weir_status one_group(void *user, const weir_record *count, weir_buf *out) {
    (void)user;
    (void)count;
    return demo_print(out, "all");
}

/* The ranking has one key, so the page moves into the value. */
static weir_status as_rank(void *user, const weir_record *count, weir_buf *out) {
    (void)user;
    rank made = {demo_count(count->value), demo_read(count->key)};
    return weir_buf_append(out, &made, sizeof made);
}

/* Ties go by name, so the ranking does not depend on which count came first. */
static int best_first(const void *left, const void *right) {
    const rank *a = left, *b = right;
    if (a->views != b->views) return a->views > b->views ? -1 : 1;
    return strcmp(a->page.text, b->page.text);
}

static weir_status enter(void *user, const weir_record *count, weir_buf *aggregate) {
    (void)user;
    rank ranks[TOP + 1];
    size_t size = weir_buf_size(aggregate) / sizeof(rank);
    memcpy(ranks, weir_buf_data(aggregate), size * sizeof(rank));
    memcpy(&ranks[size++], count->value.data, sizeof(rank));
    qsort(ranks, size, sizeof(rank), best_first);
    weir_buf_clear(aggregate);
    return weir_buf_append(aggregate, ranks, (size < TOP ? size : TOP) * sizeof(rank));
}

static weir_status as_text(void *user, const weir_record *ranking, weir_buf *out) {
    (void)user;
    for (size_t at = 0; at < ranking->value.size; at += sizeof(rank)) {
        rank next;
        memcpy(&next, ranking->value.data + at, sizeof next);
        demo_print(out, "%s%s (%lld)", at ? ", " : "", next.page.text, next.views);
    }
    return weir_buf_status(out);
}

int main(void) {
    weir_builder *b = weir_builder_new();
    weir_table *counts =
        weir_stream_count(b, weir_stream_from(b, "views", NULL), "counts",
                          WEIR_OPTIONS(aggregate, .window_ms = MINUTE_MS, .emit = WEIR_EMIT_FINAL));
    counts = weir_table_map_values(b, counts, "rank", WEIR_OPTIONS(map_values, .value = as_rank));
    weir_table *top =
        weir_stream_aggregate(b, weir_table_to_stream(b, counts), "top",
                              WEIR_OPTIONS(aggregate, .group_by = one_group, .add = enter,
                                           .window_ms = MINUTE_MS, .emit = WEIR_EMIT_FINAL));
    top = weir_table_map_values(b, top, "text", WEIR_OPTIONS(map_values, .value = as_text));
    weir_table_to(b, top, "top-pages", NULL);

    return demo_run(b, (demo_event[]){{"views", "/home", "ana", 1000},
                                      {"views", "/docs", "ana", 2000},
                                      {"views", "/blog", "ben", 3000},
                                      {"views", "/docs", "ben", 4000},
                                      {"views", "/home", "cy", 5000},
                                      {"views", "/docs", "cy", 6000},
                                      {"views", "/blog", "ana", 61000},
                                      {"views", "/blog", "cy", 62000},
                                      {"views", "/shop", "ben", 125000},
                                      {0}});
}
