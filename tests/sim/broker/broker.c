/* Makes and frees the simulated broker, moves its clock, and gives its other files memory and
 * random numbers. */
#include "base/hash.h"
#include "sim/broker/internal.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { WAKING_MS = 300 };

void *weir_sim_zalloc(weir_sim *sim, size_t size) {
    return memset(sim->options.reallocate(NULL, size + 1), 0, size);
}

void *weir_sim_grow(weir_sim *sim, void *items, size_t count, size_t *capacity, size_t size) {
    if (count == *capacity) {
        *capacity = 2 * count + 4;
        items = sim->options.reallocate(items, *capacity * size);
    }
    memset((char *)items + count * size, 0, size);
    return items;
}

void *weir_sim_keep(weir_sim *sim, size_t size) {
    void **block = WEIR_SIM_ADD(sim, sim->kept);
    return *block = weir_sim_zalloc(sim, size);
}

const char *weir_sim_keep_text(weir_sim *sim, const char *text) {
    size_t size = strlen(text) + 1;
    return memcpy(weir_sim_keep(sim, size), text, size);
}

int64_t weir_sim_up_to(weir_sim *sim, int64_t most) {
    return (int64_t)(weir_random_next(&sim->random) % ((uint64_t)most + 1));
}

bool weir_sim_chance(weir_sim *sim, unsigned per_thousand) {
    return per_thousand && weir_sim_up_to(sim, 999) < per_thousand;
}

int64_t weir_sim_reply_ms(weir_sim *sim) {
    return sim->now_ms + weir_sim_up_to(sim, sim->options.latency_ms);
}

void weir_sim_note(weir_sim *sim, const char *who, const char *format, ...) {
    if (!sim->options.trace) return;
    char what[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    sim->options.trace(sim->now_ms, who, what);
}

void weir_sim_violate(weir_sim *sim, const char *format, ...) {
    if (sim->violation[0]) return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sim->violation, sizeof sim->violation, format, arguments);
    va_end(arguments);
}

weir_sim *weir_sim_new(const weir_sim_options *options) {
    weir_sim *sim = options->reallocate(NULL, sizeof *sim);
    *sim = (weir_sim){.options = *options, .random = options->seed, .now_ms = options->now_ms};
    weir_sim_member_ops(&sim->honest_ops);
    weir_sim_fetcher_ops(&sim->honest_ops);
    weir_sim_sender_ops(&sim->honest_ops);
    sim->client_ops = sim->honest_ops;
    weir_sim_waive_rules(&sim->client_ops, options->waived_rules);
    return sim;
}

void weir_sim_free(weir_sim *sim) {
    if (!sim) return;
    for (size_t i = 0; i < sim->topics.count; i++) weir_sim_free_topic(sim->topics.items[i]);
    for (size_t i = 0; i < sim->producers.count; i++) free(sim->producers.items[i]->parts.items);
    for (size_t i = 0; i < sim->kept.count; i++) free(sim->kept.items[i]);
    free(sim->topics.items);
    free(sim->producers.items);
    free(sim->kept.items);
    free(sim);
}

void weir_sim_advance(weir_sim *sim, int64_t now_ms) {
    sim->now_ms = now_ms;
    weir_sim_run_transactions(sim);
    for (weir_sim_client *client = sim->clients; client; client = client->next) {
        if (client->host->frozen) client->awake_ms = now_ms + 1 + weir_sim_up_to(sim, WAKING_MS);
        if (now_ms < client->awake_ms) continue;
        weir_sim_run_member(client);
        weir_sim_run_sender(client);
    }
    weir_sim_run_group(sim);
}

const char *weir_sim_violation(const weir_sim *sim) {
    return sim->violation[0] ? sim->violation : NULL;
}

uint64_t weir_sim_digest(const weir_sim *sim) {
    return sim->digest;
}

int64_t weir_sim_written_ms(const weir_sim *sim) {
    return sim->written_ms;
}

const weir_sim_figures *weir_sim_measure(const weir_sim *sim) {
    return &sim->figures;
}

const char *weir_sim_backlog(const weir_sim *sim) {
    for (size_t i = 0; i < sim->producers.count; i++)
        if (sim->producers.items[i]->phase != WEIR_SIM_IDLE) return sim->producers.items[i]->id;
    for (size_t i = 0; i < sim->topics.count; i++) {
        const weir_sim_topic *topic = sim->topics.items[i];
        for (int32_t p = 0; p < topic->partition_count; p++) {
            const weir_sim_log *log = &topic->logs[p];
            if (log->group_offset != WEIR_NO_OFFSET && log->group_offset != log->end)
                return topic->name;
        }
    }
    return NULL;
}

/* One of the host's clients, or NULL if it has none. */
static weir_sim_client *any_client(weir_sim_host *host) {
    weir_sim_client *chosen = NULL;
    int64_t seen = 0;
    for (weir_sim_client *client = host->sim->clients; client; client = client->next)
        if (client->host == host && weir_sim_up_to(host->sim, seen++) == 0) chosen = client;
    return chosen;
}

void weir_sim_expel(weir_sim_host *host) {
    weir_sim_client *client = any_client(host);
    weir_sim_member *member = client ? weir_sim_find_member(host->sim, client->member.id) : NULL;
    if (!member) return;
    host->sim->figures.expulsions++;
    weir_sim_dismiss(host->sim, member);
}

void weir_sim_outdate(weir_sim_host *host) {
    weir_sim_client *client = any_client(host);
    if (client && client->member.phase == WEIR_SIM_STEADY)
        weir_sim_lose_partitions(&client->member);
}

void weir_sim_stall(weir_sim_host *host) {
    weir_sim_client *client = any_client(host);
    if (!client) return;
    if (weir_sim_up_to(client->sim, 1))
        client->sender.stalled = true;
    else
        client->turns_deaf = true;
}
