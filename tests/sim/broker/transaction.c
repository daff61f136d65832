/* The simulated transaction coordinator. It tracks what each open transaction has written, aborts
 * those that time out, and writes the markers of those that have ended, each after a delay of its
 * own (S3). */
#include "sim/broker/internal.h"

#include <assert.h>

weir_sim_transactional_id *weir_sim_transactional_id_of(weir_sim *sim, const char *id) {
    for (size_t i = 0; i < sim->producers.count; i++)
        if (strcmp(sim->producers.items[i]->id, id) == 0) return sim->producers.items[i];
    weir_sim_transactional_id *producer = weir_sim_keep(sim, sizeof *producer);
    producer->id = weir_sim_keep_text(sim, id);
    return *WEIR_SIM_ADD(sim, sim->producers) = producer;
}

static void ensure_open(weir_sim *sim, weir_sim_transactional_id *producer) {
    assert(!weir_sim_is_ending(producer));
    if (producer->phase == WEIR_SIM_OPEN) return;
    producer->phase = WEIR_SIM_OPEN;
    producer->deadline_ms = sim->now_ms + sim->options.transaction_timeout_ms;
}

void weir_sim_add_to_transaction(weir_sim *sim, weir_sim_transactional_id *producer,
                                 weir_sim_log *log, weir_sim_entry entry) {
    ensure_open(sim, producer);
    bool known = false;
    for (size_t i = 0; i < producer->parts.count && !known; i++)
        known = producer->parts.items[i].log == log && !producer->parts.items[i].offset_order;
    if (!known)
        *WEIR_SIM_ADD(sim, producer->parts) = (weir_sim_log_offset){.log = log, .offset = log->end};
    entry.open_transaction = producer;
    weir_sim_append(sim, log, entry);
}

void weir_sim_add_offset_to_transaction(weir_sim *sim, weir_sim_transactional_id *producer,
                                        weir_sim_log *log, int64_t offset) {
    ensure_open(sim, producer);
    *WEIR_SIM_ADD(sim, producer->parts) =
        (weir_sim_log_offset){.log = log, .offset = offset, .offset_order = ++sim->serial};
    log->pending_offsets++;
}

void weir_sim_decide(weir_sim *sim, weir_sim_transactional_id *producer, bool commit) {
    if (producer->phase != WEIR_SIM_OPEN) return;
    producer->phase = commit ? WEIR_SIM_COMMITTING : WEIR_SIM_ABORTING;
    ++*(commit ? &sim->figures.commits : &sim->figures.aborts);
    weir_sim_note(sim, producer->id, commit ? "committed" : "aborted");
    /* A group's offsets all lie in one partition, so they share a marker. */
    int64_t most_ms = sim->options.marker_delay_ms, offsets_ms = weir_sim_up_to(sim, most_ms);
    for (size_t i = 0; i < producer->parts.count; i++) {
        weir_sim_log_offset *part = &producer->parts.items[i];
        part->marker_ms =
            sim->now_ms + (part->offset_order ? offsets_ms : weir_sim_up_to(sim, most_ms));
    }
}

static void settle(const weir_sim_transactional_id *producer, const weir_sim_log_offset *part) {
    bool commit = producer->phase == WEIR_SIM_COMMITTING;
    weir_sim_log *log = part->log;
    if (!part->offset_order) {
        weir_sim_mark(log, producer, part->offset, commit);
        return;
    }
    log->pending_offsets--;
    if (!commit || part->offset_order < log->group_offset_order) return;
    log->group_offset = part->offset;
    log->group_offset_order = part->offset_order;
}

static void write_markers(weir_sim_transactional_id *producer, int64_t due_ms) {
    size_t left = 0;
    for (size_t i = 0; i < producer->parts.count; i++) {
        if (producer->parts.items[i].marker_ms <= due_ms)
            settle(producer, &producer->parts.items[i]);
        else
            producer->parts.items[left++] = producer->parts.items[i];
    }
    producer->parts.count = left;
    if (!left) producer->phase = WEIR_SIM_IDLE;
}

void weir_sim_run_transactions(weir_sim *sim) {
    for (size_t i = 0; i < sim->producers.count; i++) {
        weir_sim_transactional_id *producer = sim->producers.items[i];
        if (producer->phase == WEIR_SIM_OPEN && sim->now_ms > producer->deadline_ms) {
            weir_sim_note(sim, producer->id, "its transaction timed out");
            weir_sim_decide(sim, producer, false);
            producer->epoch++;
        }
        if (weir_sim_is_ending(producer)) write_markers(producer, sim->now_ms);
    }
}

void weir_sim_write(weir_sim *sim, const char *writer, const char *topic,
                    const weir_message *message) {
    weir_sim_log *log = weir_sim_find_log(sim, topic, message->partition);
    assert(log);
    weir_sim_entry entry = weir_sim_entry_of(sim, message);
    if (!writer) {
        weir_sim_append(sim, log, entry);
        return;
    }
    weir_sim_transactional_id *producer = weir_sim_transactional_id_of(sim, writer);
    weir_sim_add_to_transaction(sim, producer, log, entry);
    producer->deadline_ms = INT64_MAX;
}

void weir_sim_end(weir_sim *sim, const char *writer, bool commit) {
    weir_sim_transactional_id *producer = weir_sim_transactional_id_of(sim, writer);
    weir_sim_decide(sim, producer, commit);
    write_markers(producer, INT64_MAX);
}
