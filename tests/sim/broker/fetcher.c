/* The consumer side of a simulated client. The broker's replies arrive late, so what a fetcher
 * reports of the end of its partition may be out of date, as on a real cluster. */
#include "base/error.h"
#include "sim/broker/internal.h"

#include <stdlib.h>

struct weir_fetcher {
    const weir_topic *topic;
    weir_sim_log *log;
    int64_t next_offset;
    int64_t reported_end;
    int64_t shown; /* how far its messages, or the last `has_advanced`, said that it had come */
    /* The latest reply: how far its messages reach, and the partition's ends at the time. */
    int64_t fetched, stable, high;
    int64_t due_ms;
    bool out_of_range;
};

static weir_status open_fetcher(weir_client *base, const weir_topic *topic, int32_t partition,
                                int64_t offset, weir_fetcher **fetcher, weir_error **error) {
    weir_sim_client *client = weir_sim_client_of(base);
    weir_sim_log *log = weir_sim_find_log(client->sim, topic->name, partition);
    if (!log)
        return weir_fail(error, WEIR_BROKER, "%s has no partition %d", topic->name, partition);
    client->fetcher_count++;
    client->sim->figures.rebuilds +=
        topic->role == WEIR_ROLE_CHANGELOG && offset > 0 && offset == log->start;
    if (offset < 0) weir_sim_violate(client->sim, "a feed of %s has no offset", topic->name);
    *fetcher = weir_sim_zalloc(client->sim, sizeof **fetcher);
    **fetcher = (weir_fetcher){.topic = topic,
                               .log = log,
                               .next_offset = offset,
                               .shown = offset,
                               .reported_end = WEIR_NO_OFFSET,
                               .fetched = offset,
                               .stable = WEIR_NO_OFFSET,
                               .high = WEIR_NO_OFFSET,
                               .due_ms = weir_sim_reply_ms(client->sim)};
    return WEIR_OK;
}

/* Frees the last batch, so that the sanitizer catches the engine if it uses one for too long. */
static void end_loan(weir_sim_client *client) {
    free(client->batch_memory);
    client->batch_memory = NULL;
    client->batch.count = 0;
}

static void close_fetcher(weir_client *base, weir_fetcher *fetcher) {
    weir_sim_client *client = weir_sim_client_of(base);
    end_loan(client);
    client->fetcher_count--;
    free(fetcher);
}

static int64_t servable_end(const weir_sim *sim, const weir_sim_log *log) {
    int64_t elapsed_ms = sim->now_ms - log->paced_from_ms;
    if (elapsed_ms >= log->paced_for_ms) return log->stable;
    int64_t paced = log->paced_end * elapsed_ms / log->paced_for_ms;
    return paced < log->stable ? paced : log->stable;
}

static void take_reply(weir_sim_client *client, weir_fetcher *fetcher) {
    int64_t now_ms = client->sim->now_ms;
    if (client->host->cut || now_ms < fetcher->due_ms || now_ms < client->awake_ms) return;
    fetcher->due_ms = weir_sim_reply_ms(client->sim);
    fetcher->fetched = servable_end(client->sim, fetcher->log);
    fetcher->stable = fetcher->log->stable;
    fetcher->high = fetcher->log->end;
    fetcher->out_of_range =
        fetcher->next_offset < fetcher->log->start || fetcher->next_offset > fetcher->log->end;
}

static void lend(weir_sim_client *client, weir_fetcher *fetcher) {
    weir_sim *sim = client->sim;
    const weir_sim_log *log = fetcher->log;
    size_t most = 1 + (size_t)weir_sim_up_to(sim, (int64_t)sim->options.max_batch - 1), bytes = 0;
    size_t at = weir_sim_seek(log, fetcher->next_offset),
           end = weir_sim_seek(log, fetcher->fetched);
    for (; at < end && client->batch.count < most; at++) {
        if (log->entries.items[at].dead) continue;
        weir_message *message = WEIR_SIM_ADD(sim, client->batch);
        *message = log->entries.items[at].message;
        message->topic = fetcher->topic;
        bytes += weir_sim_message_bytes(message);
    }
    fetcher->next_offset = at < end ? log->entries.items[at].message.offset : fetcher->fetched;
    uint8_t *memory = client->batch_memory = sim->options.reallocate(NULL, bytes + 1);
    for (size_t i = 0; i < client->batch.count; i++)
        memory = weir_sim_move(&client->batch.items[i], memory);
}

static weir_status fetch(weir_client *base, weir_fetcher *fetcher, weir_batch *batch,
                         weir_error **error) {
    (void)error;
    weir_sim_client *client = weir_sim_client_of(base);
    end_loan(client);
    *batch = (weir_batch){.end_offset = WEIR_NO_OFFSET};
    if (client->is_deaf) return WEIR_OK;
    if (fetcher->next_offset >= fetcher->fetched && !fetcher->out_of_range)
        take_reply(client, fetcher);
    if (fetcher->next_offset < fetcher->fetched && fetcher->next_offset < fetcher->log->start)
        fetcher->out_of_range = true;
    batch->out_of_range = fetcher->out_of_range;
    if (fetcher->out_of_range) return WEIR_OK;
    if (fetcher->next_offset < fetcher->fetched) lend(client, fetcher);
    batch->messages = client->batch.items;
    batch->count = client->batch.count;
    if (batch->count) fetcher->shown = batch->messages[batch->count - 1].offset + 1;
    client->is_deaf = client->turns_deaf && batch->count > 0;
    /* The end takes a fetch of its own, so it often comes after the last messages. */
    if (fetcher->next_offset == fetcher->stable && fetcher->reported_end != fetcher->stable &&
        (!batch->count || weir_sim_chance(client->sim, 500)))
        batch->end_offset = fetcher->reported_end = fetcher->stable;
    return WEIR_OK;
}

static int64_t high_watermark(weir_client *base, weir_fetcher *fetcher) {
    (void)base;
    return fetcher->high;
}

static bool has_advanced(weir_client *base, weir_fetcher *fetcher) {
    (void)base;
    bool moved = fetcher->next_offset > fetcher->shown;
    fetcher->shown = fetcher->next_offset;
    return moved;
}

void weir_sim_fetcher_ops(weir_client_ops *ops) {
    ops->open_fetcher = open_fetcher;
    ops->close_fetcher = close_fetcher;
    ops->fetch = fetch;
    ops->has_advanced = has_advanced;
    ops->high_watermark = high_watermark;
}
