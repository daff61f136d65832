/* docs/stored-formats.md has the layout of a report. */
#include "worker/exchange.h"

#include "base/block.h"
#include "base/error.h"
#include "base/hash.h"
#include "task/slot_frontiers.h"

enum { VERSION = 1, HEAD_SIZE = 9, SENDER_SIZE = 12 + WEIR_FRONTIER_SIZE };
enum { REPEAT = 'r', AWAITED = 'a', DEMANDED = 'd', TOPIC = 't' }; /* the kinds of item */
enum {
    REPEAT_MS = 500,
    PERIOD_MS = 1500, /* a request is kept for one or two of these */
    PAUSE_MS = 2,     /* between two reports to other workers */
    BUSY_PAUSE_MS = 10,
    MOST_BYTES = 256 << 10 /* a report goes out in parts once it is this large */
};

typedef struct weir_exchange {
    weir_requests requests; /* those of all workers, from the last few seconds */
    weir_requests heard[2]; /* the same: in this period, and in the one before */
    weir_requests own;      /* what its slots requested in this turn */
    weir_requests unsent;
    weir_requests sent; /* since it last repeated them */
    int64_t period_began_ms;
    int64_t repeated_ms;
    int64_t sent_ms;
    int64_t unheard_count; /* of its own reports, since one last came back through the topic */
    int64_t unheard_since_ms;
    bool asks_for_repeat;
    bool owes_repeat;

    int64_t id;            /* of the worker, to know its own reports by */
    int64_t *node_ids;     /* by node index: hashes of their names */
    int64_t **ends;        /* by topic index and partition, for hops: the offsets to name (F1) */
    weir_fetcher *fetcher; /* of the frontiers topic; NULL until its end is known */
    int64_t offset;        /* the next to read there */
    int64_t missed_looks;  /* at its end, which found reports that the fetcher has not brought */
    weir_buf report;
} weir_exchange;

static const weir_layout *layout_of(const weir_worker *worker) {
    return worker->shared->layout;
}

static int64_t id_of(const char *name) {
    return (int64_t)weir_hash(weir_bytes_text(name), 0);
}

bool weir_exchange_init(weir_worker *worker, weir_arena *arena) {
    weir_exchange *exchange = worker->exchange = weir_arena_alloc(arena, 1, sizeof *exchange);
    if (!exchange) return false;
    const weir_layout *layout = layout_of(worker);
    const weir_graph *graph = layout->graph;
    weir_requests *all[] = {&exchange->requests, &exchange->heard[0], &exchange->heard[1],
                            &exchange->own,      &exchange->unsent,   &exchange->sent};
    exchange->id = id_of(worker->id);
    exchange->report = weir_buf_on(worker->shared->setup.heap);
    exchange->node_ids = weir_arena_alloc(arena, graph->node_count, sizeof(int64_t));
    exchange->ends = weir_arena_alloc(arena, layout->topic_count, sizeof(int64_t *));
    bool has_room = exchange->node_ids && exchange->ends;
    for (size_t i = 0; has_room && i < WEIR_COUNT(all); i++)
        has_room = weir_requests_new(all[i], graph, arena);
    for (size_t i = 0; has_room && i < graph->node_count; i++)
        exchange->node_ids[i] = id_of(graph->nodes[i]->name);
    for (size_t i = 0; has_room && i < layout->topic_count; i++) {
        const weir_topic *topic = &layout->topics[i];
        if (topic->role != WEIR_ROLE_HOP) continue;
        exchange->ends[i] =
            weir_arena_alloc(arena, (size_t)topic->partition_count, sizeof(int64_t));
        has_room = exchange->ends[i] != NULL;
    }
    return has_room;
}

void weir_exchange_close(weir_worker *worker) {
    weir_exchange *exchange = worker->exchange;
    if (exchange->fetcher) worker->client->ops->close_fetcher(worker->client, exchange->fetcher);
    exchange->fetcher = NULL;
    exchange->unheard_count = exchange->missed_looks = 0;
    weir_buf_release(&exchange->report);
}

weir_status weir_exchange_learn_end(weir_worker *worker, const weir_topic *topic, int32_t partition,
                                    int64_t offset, weir_error **error) {
    weir_exchange *exchange = worker->exchange;
    if (topic->role == WEIR_ROLE_HOP) {
        int64_t *end = &exchange->ends[topic->index][partition];
        *end = weir_max(*end, offset);
        return WEIR_OK;
    }
    exchange->missed_looks = offset > exchange->offset ? exchange->missed_looks + 1 : 0;
    if (exchange->fetcher) return WEIR_OK;
    exchange->offset = offset;
    exchange->asks_for_repeat = true;
    return worker->client->ops->open_fetcher(worker->client, topic, 0, offset, &exchange->fetcher,
                                             error);
}

int64_t weir_exchange_hop_end(const weir_worker *worker, const weir_topic *hop, int32_t partition) {
    return worker->exchange->ends[hop->index][partition];
}

bool weir_exchange_is_listening(const weir_worker *worker) {
    return worker->exchange->fetcher != NULL;
}

void weir_exchange_ask_for_repeat(weir_worker *worker) {
    worker->exchange->asks_for_repeat = true;
}

const weir_requests *weir_exchange_requests(const weir_worker *worker) {
    return &worker->exchange->requests;
}

/* The client is broken if it reads no reports although there are new ones, or if its own never come
 * back. Each takes several looks, since the process may have been frozen between two. */
bool weir_exchange_has_stalled(const weir_worker *worker) {
    const weir_exchange *exchange = worker->exchange;
    return exchange->missed_looks * WEIR_LOOK_MS > WEIR_STALL_MS ||
           (exchange->unheard_count > WEIR_STALL_MS / REPEAT_MS / 2 &&
            exchange->sent_ms - exchange->unheard_since_ms >= WEIR_STALL_MS);
}

/* ---- Receiving ---- */

static void hear_request(weir_worker *worker, uint8_t kind, weir_reader *reader) {
    weir_exchange *exchange = worker->exchange;
    const weir_graph *graph = layout_of(worker)->graph;
    int64_t id = weir_read_i64(reader);
    int64_t position_ms = weir_read_i64(reader);
    for (size_t i = 0; !reader->bad && i < graph->node_count; i++) {
        if (exchange->node_ids[i] != id) continue;
        int64_t *entry = kind == AWAITED
                             ? &exchange->heard[0].awaited[graph->nodes[i]->derived.component]
                             : &exchange->heard[0].demanded[i];
        *entry = weir_max(*entry, position_ms);
    }
}

static weir_status tell_slot(weir_runner *runner, size_t input, int64_t offset,
                             weir_bytes senders) {
    for (weir_reader reader = weir_reader_of(senders); reader.left;) {
        weir_sender_report report;
        report.router_id = weir_read_i64(&reader);
        report.sender = (int32_t)weir_read_u32(&reader);
        report.frontier = weir_frontier_read(&reader);
        weir_status status = weir_slot_hear(runner->slot, input, &report, offset);
        if (status != WEIR_CORRUPT) WEIR_TRY(status);
    }
    return WEIR_OK;
}

static weir_status hear_topic(weir_worker *worker, weir_reader *reader) {
    const weir_layout *layout = layout_of(worker);
    int64_t id = weir_read_i64(reader);
    weir_bytes ends = weir_read_bytes(reader, (uint64_t)weir_read_u32(reader) * 8);
    weir_bytes senders = weir_read_bytes(reader, (uint64_t)weir_read_u32(reader) * SENDER_SIZE);
    const weir_topic *topic = NULL;
    for (size_t i = 0; !reader->bad && !topic && i < layout->topic_count; i++)
        if (layout->topics[i].role == WEIR_ROLE_HOP && id_of(layout->topics[i].name) == id)
            topic = &layout->topics[i];
    if (!topic || ends.size != (size_t)topic->partition_count * 8) return WEIR_OK;
    for (size_t number = 0; number < (size_t)topic->partition_count; number++) {
        weir_runner *runner = worker->runners[number];
        for (size_t i = 0; weir_runner_is_running(runner) && i < runner->input_count; i++)
            if (runner->partitions[i].topic == topic)
                WEIR_TRY(tell_slot(runner, i, weir_get_i64(ends.data + 8 * number), senders));
    }
    return WEIR_OK;
}

/* A report only ever lets records go on. So one that makes no sense, as from a process with another
 * topology, is passed over. */
static weir_status hear(weir_worker *worker, weir_reader reader) {
    while (reader.left && !reader.bad) {
        uint8_t kind = weir_read_u8(&reader);
        if (kind == REPEAT)
            worker->exchange->owes_repeat = true;
        else if (kind == AWAITED || kind == DEMANDED)
            hear_request(worker, kind, &reader);
        else if (kind == TOPIC)
            WEIR_TRY(hear_topic(worker, &reader));
        else
            break;
    }
    return WEIR_OK;
}

/* Returns whether any has risen. Requests are forgotten after a while, so that one from the future
 * does not hide all that follow it. */
static bool merge_requests(weir_worker *worker) {
    weir_exchange *exchange = worker->exchange;
    const weir_graph *graph = layout_of(worker)->graph;
    bool has_risen = weir_requests_raise(&exchange->requests, &exchange->heard[0], graph);
    if (worker->now.steady_ms - exchange->period_began_ms >= PERIOD_MS) {
        exchange->period_began_ms = worker->now.steady_ms;
        weir_requests oldest = exchange->heard[1];
        exchange->heard[1] = exchange->heard[0];
        exchange->heard[0] = oldest;
        weir_requests_clear(&exchange->heard[0], graph);
        weir_requests_clear(&exchange->requests, graph);
        weir_requests_raise(&exchange->requests, &exchange->heard[1], graph);
    }
    weir_requests_spread(&exchange->requests, graph);
    return has_risen;
}

weir_status weir_exchange_receive(weir_worker *worker, weir_error **error) {
    weir_exchange *exchange = worker->exchange;
    for (weir_batch batch = {.count = 1}; exchange->fetcher && batch.count;) {
        WEIR_TRY(worker->client->ops->fetch(worker->client, exchange->fetcher, &batch, error));
        for (size_t i = 0; i < batch.count; i++) {
            exchange->offset = batch.messages[i].offset + 1;
            exchange->missed_looks = 0;
            weir_reader reader = weir_reader_of(batch.messages[i].value);
            if (weir_read_u8(&reader) != VERSION) continue;
            if (weir_read_i64(&reader) == exchange->id)
                exchange->unheard_count = 0;
            else
                WEIR_TRY(hear(worker, reader));
        }
        if (batch.out_of_range) weir_exchange_close(worker);
    }
    merge_requests(worker);
    return WEIR_OK;
}

/* ---- Sending ---- */

static bool runs_every_slot(const weir_worker *worker) {
    for (size_t i = 0; i < worker->shared->slot_count; i++)
        if (!weir_runner_is_running(worker->runners[i])) return false;
    return true;
}

static void begin_report(weir_exchange *exchange) {
    weir_buf_reset(&exchange->report);
    weir_buf_add_u8(&exchange->report, VERSION);
    weir_buf_add_i64(&exchange->report, exchange->id);
}

static weir_status end_report(weir_worker *worker, bool *has_sent, weir_error **error) {
    weir_exchange *exchange = worker->exchange;
    WEIR_TRY(exchange->report.status);
    weir_bytes report = weir_buf_bytes(&exchange->report);
    if (report.size == HEAD_SIZE) return WEIR_OK;
    *has_sent = true;
    WEIR_TRY(hear(worker, weir_reader_of(weir_bytes_after(report, HEAD_SIZE))));
    if (runs_every_slot(worker)) return WEIR_OK;
    exchange->sent_ms = worker->now.steady_ms;
    if (exchange->unheard_count++ == 0) exchange->unheard_since_ms = exchange->sent_ms;
    const weir_message message = {.topic = layout_of(worker)->frontiers,
                                  .value = report,
                                  .timestamp_ms = worker->now.wall_ms};
    return worker->client->ops->fire_and_forget(worker->client, &message, error);
}

static void add_requests(weir_worker *worker, uint8_t kind, int64_t *unsent, int64_t *sent) {
    weir_exchange *exchange = worker->exchange;
    for (size_t i = 0; i < layout_of(worker)->graph->node_count; i++) {
        if (unsent[i] > sent[i]) {
            sent[i] = unsent[i];
            weir_buf_add_u8(&exchange->report, kind);
            weir_buf_add_i64(&exchange->report, exchange->node_ids[i]);
            weir_buf_add_i64(&exchange->report, sent[i]);
        }
        unsent[i] = INT64_MIN;
    }
}

static weir_status add_u32(weir_buf *buf, uint32_t number) {
    uint8_t bytes[4];
    weir_put_u32(bytes, number);
    return weir_buf_add(buf, weir_bytes_of(bytes, sizeof bytes));
}

static weir_status add_sender(void *user, const weir_sender_report *report) {
    weir_buf *buf = user;
    uint8_t frontier[WEIR_FRONTIER_SIZE];
    weir_frontier_put(frontier, &report->frontier);
    weir_buf_add_i64(buf, report->router_id);
    add_u32(buf, (uint32_t)report->sender);
    return weir_buf_add(buf, weir_bytes_of(frontier, sizeof frontier));
}

/* Adds nothing if none of the topic's senders has anything to say. */
static weir_status add_topic(weir_worker *worker, const weir_topic *topic, bool repeats) {
    weir_buf *report = &worker->exchange->report;
    size_t start = report->size;
    weir_buf_add_u8(report, TOPIC);
    weir_buf_add_i64(report, id_of(topic->name));
    add_u32(report, (uint32_t)topic->partition_count);
    for (int32_t partition = 0; partition < topic->partition_count; partition++)
        weir_buf_add_i64(report, worker->exchange->ends[topic->index][partition]);
    WEIR_TRY(add_u32(report, 0));
    size_t senders_at = report->size;
    for (size_t i = 0; i < worker->shared->slot_count; i++) {
        weir_runner *runner = worker->runners[i];
        if (weir_runner_is_running(runner) && runner->hop_ends == WEIR_ENDS_KNOWN)
            WEIR_TRY(weir_slot_report(runner->slot, topic, repeats, add_sender, report));
    }
    weir_put_u32(report->own + senders_at - 4,
                 (uint32_t)((report->size - senders_at) / SENDER_SIZE));
    if (report->size == senders_at) report->size = start;
    return WEIR_OK;
}

static weir_status send_report(weir_worker *worker, bool *has_sent, weir_error **error) {
    weir_exchange *exchange = worker->exchange;
    const weir_layout *layout = layout_of(worker);
    bool repeats = exchange->owes_repeat || exchange->asks_for_repeat;
    begin_report(exchange);
    if (exchange->asks_for_repeat) weir_buf_add_u8(&exchange->report, REPEAT);
    add_requests(worker, AWAITED, exchange->unsent.awaited, exchange->sent.awaited);
    add_requests(worker, DEMANDED, exchange->unsent.demanded, exchange->sent.demanded);
    for (size_t i = 0; i < layout->topic_count; i++) {
        if (layout->topics[i].role != WEIR_ROLE_HOP) continue;
        WEIR_TRY(add_topic(worker, &layout->topics[i], repeats));
        if (exchange->report.size < MOST_BYTES) continue;
        WEIR_TRY(end_report(worker, has_sent, error));
        begin_report(exchange);
    }
    WEIR_TRY(end_report(worker, has_sent, error));
    exchange->owes_repeat = exchange->asks_for_repeat = false;
    return WEIR_OK;
}

/* Returns whether other workers can have anything to do with them. */
static bool gather_requests(weir_worker *worker) {
    weir_exchange *exchange = worker->exchange;
    const weir_graph *graph = layout_of(worker)->graph;
    bool is_shared = false;
    weir_requests_clear(&exchange->own, graph);
    for (size_t i = 0; i < worker->shared->slot_count; i++) {
        weir_runner *runner = worker->runners[i];
        if (!weir_runner_is_running(runner)) continue;
        weir_slot_add_requests(runner->slot, &exchange->own);
        is_shared |= weir_slot_has_peers(runner->slot);
    }
    weir_requests_raise(&exchange->heard[0], &exchange->own, graph);
    return is_shared;
}

static bool expects_reports(const weir_worker *worker) {
    for (size_t i = 0; i < worker->shared->slot_count; i++)
        if (weir_runner_is_running(worker->runners[i]) &&
            weir_slot_expects_reports(worker->runners[i]->slot))
            return true;
    return false;
}

weir_status weir_exchange_send(weir_worker *worker, bool is_busy, int64_t *sleep_ms,
                               weir_error **error) {
    weir_exchange *exchange = worker->exchange;
    const weir_graph *graph = layout_of(worker)->graph;
    int64_t now_ms = worker->now.steady_ms;
    bool is_shared = gather_requests(worker);
    if (merge_requests(worker)) *sleep_ms = 0;
    if (!is_shared) return WEIR_OK;
    bool has_requests = weir_requests_raise(&exchange->unsent, &exchange->own, graph);
    if (now_ms - exchange->repeated_ms >= REPEAT_MS && (has_requests || expects_reports(worker))) {
        exchange->repeated_ms = now_ms;
        exchange->asks_for_repeat = true;
        weir_requests_clear(&exchange->sent, graph);
    }
    int64_t pause_ms = exchange->sent_ms + (is_busy ? BUSY_PAUSE_MS : PAUSE_MS) - now_ms;
    bool has_sent = false;
    if (pause_ms <= 0) WEIR_TRY(send_report(worker, &has_sent, error));
    if (has_sent || pause_ms > 0) *sleep_ms = weir_min(*sleep_ms, weir_max(pause_ms, 0));
    return WEIR_OK;
}

weir_status weir_exchange_committed(weir_worker *worker, weir_error **error) {
    const weir_layout *layout = layout_of(worker);
    bool is_shared = false;
    for (size_t i = 0; i < worker->shared->slot_count; i++)
        is_shared |= weir_runner_is_running(worker->runners[i]) &&
                     weir_slot_has_peers(worker->runners[i]->slot);
    if (!is_shared) return WEIR_OK;
    for (const weir_topic *topic = layout->topics; topic < layout->topics + layout->topic_count;
         topic++)
        for (int32_t p = 0; topic->role == WEIR_ROLE_HOP && p < topic->partition_count; p++)
            WEIR_TRY(weir_exchange_learn_end(
                worker, topic, p, worker->client->ops->delivered_offset(worker->client, topic, p),
                error));
    return send_report(worker, &(bool){false}, error);
}
