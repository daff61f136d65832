#include "worker/missed_deletes.h"

#include "base/error.h"
#include "operators/lifecycle.h"
#include "operators/prune.h"
#include "operators/rows.h"
#include "task/notes.h"
#include "task/slot_internal.h"

#include <stdlib.h>

/* ---- When a table was last caught up ---- */

enum {
    CAUGHT_UP_MS, /* the wall time up to which all of its input is committed; -1 if not known */
    HAS_STRAYS,   /* some of its rows came from other partitions than its own */
    FIELD_COUNT
};

static bool is_table_source(const weir_node *node) {
    return node->op == &weir_source_operator && node->info.is_table && !node->is_global;
}

/* The node that stores the rows of a table's source, perhaps behind a hop; or NULL. */
static const weir_node *store_of(const weir_graph *graph, const weir_node *source) {
    for (size_t i = source->index; i < graph->node_count; i++) {
        const weir_state_spec *state = &graph->nodes[i]->state;
        if (state->part_count && strcmp(state->name, source->name) == 0) return graph->nodes[i];
    }
    return NULL;
}

static weir_status get_note(weir_slot *slot, const weir_node *node, int64_t note[FIELD_COUNT]) {
    note[CAUGHT_UP_MS] = -1;
    note[HAS_STRAYS] = 0;
    return weir_note_get(slot, WEIR_NOTE_CAUGHT_UP, weir_bytes_text(node->name), note, FIELD_COUNT);
}

/* A table without a note is new or has just been checked, so it holds no row that has gone. */
static weir_status note_caught_up(weir_slot *slot, const weir_node *node) {
    const weir_step *step = slot->steps[node->index];
    int64_t note[FIELD_COUNT];
    WEIR_TRY(get_note(slot, node, note));
    if (note[CAUGHT_UP_MS] < 0) note[CAUGHT_UP_MS] = step->context->wall_ms;
    note[CAUGHT_UP_MS] =
        weir_max(note[CAUGHT_UP_MS], weir_task_drained_ms(weir_slot_task(slot, node)));
    note[HAS_STRAYS] = step->counts.warnings[WEIR_WARNING_MISPLACED_KEY] > 0;
    return weir_note_put(slot, WEIR_NOTE_CAUGHT_UP, weir_bytes_text(node->name), note, FIELD_COUNT);
}

/* The node whose note speaks for a stored table: its source, unless a hop lies between them. */
static const weir_node *noted_node(const weir_node *source, const weir_node *store) {
    return store->parents[0] == source ? source : store;
}

weir_status weir_slot_note_caught_up(weir_slot *slot) {
    const weir_graph *graph = slot->setup.layout->graph;
    for (size_t i = 0; i < graph->node_count; i++) {
        const weir_node *source = graph->nodes[i];
        if (!is_table_source(source)) continue;
        const weir_node *store = store_of(graph, source);
        bool stores_here = store && weir_slot_runs(slot, store);
        if (stores_here && ((const weir_prunable_step *)slot->steps[store->index])->pruning)
            continue;
        if (weir_slot_runs(slot, source)) WEIR_TRY(note_caught_up(slot, source));
        if (stores_here && noted_node(source, store) == store)
            WEIR_TRY(note_caught_up(slot, store));
    }
    return WEIR_OK;
}

/* ---- What to read ---- */

/* A stored table that is checked by T1. */
typedef struct stale_table {
    struct stale_table *next;
    const weir_node *source;
    const weir_node *store;
    weir_step *decoder; /* the source's step, outside any task */
    weir_state *found;  /* the keys of its rows that its topics still have */
    weir_pruning pruning;
} stale_table;

/* A partition to read to its end: whole for a stale table, or else from `offset` for T2. */
typedef struct scan {
    stale_table *table;
    const weir_node *source;
    const char *origin;
    const weir_topic *topic;
    int32_t partition;
    int64_t offset;
} scan;

typedef struct weir_missed_deletes {
    weir_arena arena;
    weir_task_context context; /* of the decoders */
    stale_table *tables;
    scan *scans;
    size_t scan_count;
    size_t done_count;
    weir_fetcher *fetcher; /* of the next scan, once that has begun */
    int64_t heard_ms;
} weir_missed_deletes;

static const weir_topic *topic_of(const weir_runner *runner, const char *name) {
    return weir_layout_find(runner->worker->shared->layout, name);
}

static const weir_topic_traits *traits_of(const weir_runner *runner, const char *name) {
    return &runner->worker->shared->topics[topic_of(runner, name)->index];
}

static weir_status add_scan(weir_missed_deletes *check, scan next) {
    scan *scans = weir_arena_grow(&check->arena, check->scans, check->scan_count, sizeof next);
    if (!scans) return WEIR_NO_MEMORY;
    scans[check->scan_count++] = next;
    check->scans = scans;
    return WEIR_OK;
}

static weir_status add_table(weir_runner *runner, const weir_node *source, const weir_node *store) {
    static const weir_state_spec spec = {"weir.found", {{.scratch = true}}, 1};
    weir_missed_deletes *check = runner->missed_deletes;
    stale_table *table = weir_arena_alloc(&check->arena, 1, sizeof *table);
    weir_step *decoder = weir_arena_alloc(&check->arena, 1, source->op->size);
    if (!table || !decoder) return WEIR_NO_MEMORY;
    *table = (stale_table){.next = check->tables,
                           .source = source,
                           .store = store,
                           .pruning.last = weir_buf_on(check->context.heap)};
    check->tables = table;
    weir_step_init(decoder, source, &check->context);
    weir_status status = weir_step_open_user(decoder);
    if (status != WEIR_OK) {
        weir_step_release(decoder);
        return status;
    }
    table->decoder = decoder;
    WEIR_TRY(weir_state_open(runner->worker->pool, &spec, runner->number, &table->found));
    table->pruning.kept = weir_state_part(table->found, 0);
    return WEIR_OK;
}

/* Reading again harms nothing, so it starts at half the time, which leaves the rest for catching
 * up. */
static weir_status plan_rereading(weir_runner *runner, const weir_node *source,
                                  const weir_node *store) {
    if (!weir_slot_runs(runner->slot, store)) return WEIR_OK;
    int64_t note[FIELD_COUNT];
    WEIR_TRY(get_note(runner->slot, noted_node(source, store), note));
    int64_t behind_ms = runner->worker->now.wall_ms - note[CAUGHT_UP_MS];
    bool is_stale = false;
    for (size_t i = 0; i < source->endpoint.topic_count; i++)
        is_stale |= behind_ms >= traits_of(runner, source->endpoint.topics[i])->tombstone_ms / 2;
    if (!is_stale) return WEIR_OK;
    weir_state_figures rows = weir_state_measure(runner->slot->node_states[store->index]);
    if (rows.entries == 0 && !rows.spilled) return WEIR_OK;

    WEIR_TRY(add_table(runner, source, store));
    bool reads_all = note[HAS_STRAYS] || store->parents[0] != source;
    for (size_t i = 0; i < source->endpoint.topic_count; i++) {
        const weir_topic *topic = topic_of(runner, source->endpoint.topics[i]);
        for (int32_t p = 0; p < topic->partition_count; p++)
            if (reads_all || p == runner->number)
                WEIR_TRY(add_scan(runner->missed_deletes,
                                  (scan){runner->missed_deletes->tables, source,
                                         source->endpoint.topics[i], topic, p, 0}));
    }
    return WEIR_OK;
}

static weir_status plan_search_for_gaps(weir_runner *runner, const weir_node *source) {
    if (!weir_slot_runs(runner->slot, source)) return WEIR_OK;
    int64_t note[FIELD_COUNT];
    WEIR_TRY(get_note(runner->slot, source, note));
    int64_t behind_ms = runner->worker->now.wall_ms - note[CAUGHT_UP_MS];
    for (size_t i = 0; note[CAUGHT_UP_MS] >= 0 && i < source->endpoint.topic_count; i++) {
        const weir_topic_traits *traits = traits_of(runner, source->endpoint.topics[i]);
        if (!traits->are_settings_known || behind_ms < traits->tombstone_ms) continue;
        WEIR_EACH_INPUT (input, runner)
            if (input->topic == topic_of(runner, source->endpoint.topics[i]) &&
                input->commit.offset > 0 && input->commit.offset < input->start.high)
                WEIR_TRY(add_scan(runner->missed_deletes,
                                  (scan){NULL, source, source->endpoint.topics[i], input->topic,
                                         input->number, input->commit.offset}));
    }
    return WEIR_OK;
}

static weir_status plan(weir_runner *runner) {
    const weir_shared *shared = runner->worker->shared;
    const weir_graph *graph = shared->layout->graph;
    runner->missed_deletes = calloc(1, sizeof *runner->missed_deletes);
    if (!runner->missed_deletes) return WEIR_NO_MEMORY;
    /* No record lies in the future of this clock, so none is rejected for its time. */
    runner->missed_deletes->context = (weir_task_context){
        .heap = shared->setup.heap, .partition = runner->number, .wall_ms = WEIR_END_OF_TIME};
    for (size_t index = 0; index < graph->node_count; index++) {
        const weir_node *source = graph->nodes[index];
        if (!is_table_source(source)) continue;
        const weir_node *store = store_of(graph, source);
        bool can_reread = store != NULL;
        for (size_t i = 0; i < source->endpoint.topic_count; i++)
            can_reread &= !traits_of(runner, source->endpoint.topics[i])->has_lost_start;
        WEIR_TRY(can_reread ? plan_rereading(runner, source, store)
                            : plan_search_for_gaps(runner, source));
    }
    return WEIR_OK;
}

/* ---- Reading ---- */

/* A tombstone counts too, since the table will meet that in its turn. A record that cannot be
 * decoded left the row as it was, and is known by its bytes on the topic. */
static weir_status note_key(weir_runner *runner, const scan *s, const weir_message *message) {
    stale_table *table = s->table;
    weir_record raw = weir_record_of_message(message, s->origin, s->partition);
    weir_arrival arrival;
    WEIR_TRY(weir_source_decode(table->decoder, &raw, s->topic->partition_count, &arrival));
    weir_bytes key = arrival.record.key;
    if (!key.data) return WEIR_OK;
    if (arrival.reason < 0 && s->source->output.windowing.kind != WEIR_WINDOW_NONE) {
        weir_buf *windowed = &table->decoder->key;
        WEIR_TRY(weir_buf_assign(windowed, key));
        WEIR_TRY(
            weir_record_add_window(windowed, &arrival.record, s->source->output.windowing.kind));
        key = weir_buf_bytes(windowed);
    }
    weir_row row;
    WEIR_TRY(weir_rows_get(weir_state_part(runner->slot->node_states[table->store->index], 0), key,
                           &row));
    if (row.value.data) WEIR_TRY(weir_kv_put(table->pruning.kept, key, WEIR_NULL, WEIR_NULL));
    weir_kv_pool *pool = runner->worker->pool;
    return weir_kv_pool_is_pressed(pool) ? weir_kv_pool_maintain(pool) : WEIR_OK;
}

static weir_status report_gap(const weir_runner *runner, const scan *s, weir_error **error) {
    const weir_shared *shared = runner->worker->shared;
    const char *cause = weir_arena_format(
        &runner->missed_deletes->arena,
        "table '%s' has been behind for longer than the delete.retention.ms of topic '%s', and "
        "offset %lld of partition %d is gone, so it may have missed deletes",
        s->source->name, s->topic->name, (long long)s->offset, s->partition);
    if (!cause) return WEIR_NO_MEMORY;
    if (!shared->options->accept_gaps)
        return weir_fail(error, WEIR_CORRUPT,
                         "%s. Start over with `weir reset` and empty result topics, or carry on "
                         "with the rows that it has with --accept-gaps",
                         cause);
    weir_shared_log(shared, WEIR_LOG_WARNING, "gap", "%s", cause);
    return WEIR_OK;
}

/* Kafka never compacts beyond an open transaction, so the end that a fetcher reports is far enough.
 */
static weir_status take_batch(weir_runner *runner, scan *s, const weir_batch *batch, bool *is_done,
                              weir_error **error) {
    *is_done = batch->out_of_range || batch->end_offset != WEIR_NO_OFFSET;
    if (s->table) {
        /* Retention has overtaken the reading, so an absent key proves nothing. */
        s->table->pruning.is_done |= batch->out_of_range;
        for (size_t i = 0; i < batch->count; i++)
            WEIR_TRY(note_key(runner, s, &batch->messages[i]));
        return WEIR_OK;
    }
    size_t taken = 0;
    for (; taken < batch->count && batch->messages[taken].offset == s->offset; taken++) s->offset++;
    if (taken == batch->count && batch->end_offset <= s->offset) return WEIR_OK;
    *is_done = true;
    return report_gap(runner, s, error);
}

/* A client has only so many fetchers for one partition. */
static bool is_being_scanned(const weir_worker *worker, const scan *s) {
    for (size_t i = 0; i < worker->shared->slot_count; i++) {
        const weir_missed_deletes *other =
            worker->runners[i] ? worker->runners[i]->missed_deletes : NULL;
        const scan *theirs = other && other->fetcher ? &other->scans[other->done_count] : NULL;
        if (theirs && theirs->topic == s->topic && theirs->partition == s->partition) return true;
    }
    return false;
}

static void close_fetcher(weir_runner *runner) {
    weir_client *client = runner->worker->client;
    if (runner->missed_deletes->fetcher)
        client->ops->close_fetcher(client, runner->missed_deletes->fetcher);
    runner->missed_deletes->fetcher = NULL;
}

static weir_status read_more(weir_runner *runner, bool *is_busy, weir_error **error) {
    weir_worker *worker = runner->worker;
    weir_client *client = worker->client;
    weir_missed_deletes *check = runner->missed_deletes;
    scan *s = &check->scans[check->done_count];
    bool is_full = weir_kv_pool_is_full(worker->pool);
    if (is_full || !check->fetcher) check->heard_ms = worker->now.steady_ms;
    if (is_full || (!check->fetcher && is_being_scanned(worker, s))) return WEIR_OK;
    if (!check->fetcher)
        WEIR_TRY(client->ops->open_fetcher(client, s->topic, s->partition, s->offset,
                                           &check->fetcher, error));
    weir_batch batch = {.end_offset = WEIR_NO_OFFSET};
    bool is_done = false;
    WEIR_TRY(client->ops->fetch(client, check->fetcher, &batch, error));
    WEIR_TRY(take_batch(runner, s, &batch, &is_done, error));
    if (batch.count == 0 && !is_done) return WEIR_OK;
    *is_busy = true;
    check->heard_ms = worker->now.steady_ms;
    if (!is_done) return WEIR_OK;
    close_fetcher(runner);
    check->done_count++;
    return WEIR_OK;
}

weir_status weir_missed_deletes_check(weir_runner *runner, bool *is_over, bool *is_busy,
                                      weir_error **error) {
    weir_status status = WEIR_OK;
    if (!runner->missed_deletes) {
        status = plan(runner);
        for (const stale_table *t = status == WEIR_OK ? runner->missed_deletes->tables : NULL; t;
             t = t->next)
            weir_shared_log(runner->worker->shared, WEIR_LOG_INFO, "checking",
                            "partition %d of table '%s' may have missed deletes while it was "
                            "stopped, so its keys are read again",
                            runner->number, t->source->name);
    }
    if (status == WEIR_OK &&
        runner->missed_deletes->done_count < runner->missed_deletes->scan_count)
        status = read_more(runner, is_busy, error);
    *is_over = status == WEIR_OK &&
               runner->missed_deletes->done_count == runner->missed_deletes->scan_count;
    if (status != WEIR_OK && runner->missed_deletes)
        weir_error_copy(error, runner->missed_deletes->context.error);
    return status;
}

bool weir_missed_deletes_has_stalled(weir_runner *runner) {
    weir_missed_deletes *check = runner->missed_deletes;
    weir_worker *worker = runner->worker;
    if (!check || !check->fetcher || worker->now.steady_ms - check->heard_ms < WEIR_STALL_MS)
        return false;
    check->heard_ms = worker->now.steady_ms;
    return !worker->client->ops->has_advanced(worker->client, check->fetcher);
}

/* ---- Deleting ---- */

void weir_missed_deletes_apply(weir_runner *runner) {
    for (stale_table *table = runner->missed_deletes ? runner->missed_deletes->tables : NULL; table;
         table = table->next) {
        weir_prunable_step *step = (weir_prunable_step *)weir_slot_step(runner->slot, table->store);
        if (!table->pruning.is_done) step->pruning = &table->pruning;
    }
}

void weir_missed_deletes_finish(weir_runner *runner) {
    if (!runner->missed_deletes) return;
    for (const stale_table *table = runner->missed_deletes->tables; table; table = table->next)
        if (!table->pruning.is_done) return;
    for (const stale_table *table = runner->missed_deletes->tables; table; table = table->next)
        if (table->pruning.deleted)
            weir_shared_log(runner->worker->shared, WEIR_LOG_WARNING, "missed deletes",
                            "partition %d of table '%s' had %lld rows whose tombstones Kafka "
                            "removed before they were read; they are deleted now",
                            runner->number, table->source->name, (long long)table->pruning.deleted);
    weir_missed_deletes_free(runner);
}

void weir_missed_deletes_free(weir_runner *runner) {
    weir_missed_deletes *check = runner->missed_deletes;
    if (!check) return;
    close_fetcher(runner);
    for (stale_table *table = check->tables; table; table = table->next) {
        if (table->decoder) {
            weir_step_close_user(table->decoder);
            weir_step_release(table->decoder);
        }
        weir_state_close(table->found);
        weir_buf_release(&table->pruning.last);
    }
    weir_error_free(check->context.error);
    weir_arena_release(&check->arena);
    free(check);
    runner->missed_deletes = NULL;
}
