/* Holds back a table's updates until the next commit, and then sends only the last of each key,
 * like the record cache of Kafka Streams. Its state is empty at every commit, so it needs no
 * changelog. */
#include "operators/lookup.h"
#include "operators/query.h"
#include "operators/table.h"

/* The scratch buffer ARRIVALS lists the key of every update, in the order in which they came. A
 * key's entry in state has the offset of its last arrival in that list, and then the packed update.
 * `flush` walks the list, and sends each key when it comes to that offset. */
enum { ARRIVALS, PACKED, SENDING };
enum { MAX_ARRIVALS_BYTES = 4 << 20 };

static weir_status find(weir_step *step, weir_bytes key, int64_t *last_arrival, weir_record *held) {
    weir_bytes entry;
    WEIR_TRY(weir_kv_get(weir_step_part(step, 0), key, &entry));
    *last_arrival = -1;
    if (!entry.data) return WEIR_OK;
    weir_reader reader = weir_reader_of(entry);
    *last_arrival = weir_read_i64(&reader);
    return weir_record_unpack(&reader, step->context->origins, held);
}

static weir_status process(weir_step *step, weir_record *record) {
    weir_buf *arrivals = &step->scratch[ARRIVALS];
    weir_buf *packed = &step->scratch[PACKED];
    weir_record update = *record;
    weir_record held;
    weir_bytes key;
    int64_t last_arrival;
    WEIR_TRY(weir_step_key(step, record, &key));
    WEIR_TRY(find(step, key, &last_arrival, &held));
    if (last_arrival >= 0) {
        if (record->flags & WEIR_RECORD_NOT_LATEST) return weir_step_absorb(step, record);
        update.old_value = held.old_value;
        weir_step_end_wait(step);
        WEIR_TRY(weir_step_absorb(step, &held));
    }
    weir_buf_reset(packed);
    weir_buf_add_i64(packed, (int64_t)arrivals->size);
    WEIR_TRY(weir_record_pack(packed, &update));
    WEIR_TRY(weir_kv_put(weir_step_part(step, 0), key, weir_buf_bytes(packed), WEIR_NULL));
    WEIR_TRY(weir_buf_add_sized(arrivals, key));
    if (arrivals->size > MAX_ARRIVALS_BYTES) step->context->wants_commit = true;
    step->pending.held_ms = weir_min(step->pending.held_ms, record->timestamp_ms);
    return weir_step_wait(step, record);
}

static weir_status send(weir_step *step, weir_bytes key, const weir_record *held) {
    weir_buf *copy = &step->scratch[SENDING];
    weir_buf_reset(copy);
    WEIR_TRY(weir_record_pack(copy, held));
    WEIR_TRY(weir_kv_delete(weir_step_part(step, 0), key));
    weir_record update;
    WEIR_TRY(weir_step_unpack(step, weir_buf_bytes(copy), &update));
    weir_step_end_wait(step);
    WEIR_TRY(weir_step_pass(step, &update));
    return weir_step_forward(step, &update);
}

static weir_status flush(weir_step *step) {
    weir_bytes arrivals = weir_buf_bytes(&step->scratch[ARRIVALS]);
    for (weir_reader reader = weir_reader_of(arrivals); reader.left;) {
        int64_t here = (int64_t)(arrivals.size - reader.left);
        weir_bytes key = weir_read_sized(&reader);
        weir_record held;
        int64_t last_arrival;
        WEIR_TRY(find(step, key, &last_arrival, &held));
        if (last_arrival == here) WEIR_TRY(send(step, key, &held));
        WEIR_TRY(weir_step_make_room(step));
    }
    weir_buf_reset(&step->scratch[ARRIVALS]);
    step->pending.held_ms = WEIR_END_OF_TIME;
    return WEIR_OK;
}

/* Steps that track old values must see the row as it was last sent. */
static weir_status lookup(weir_step *step, const weir_record *at, int64_t as_of_ms, weir_row *row) {
    weir_record held;
    weir_bytes key;
    int64_t last_arrival = -1;
    WEIR_TRY(weir_step_key(step, at, &key));
    if (step->node->table.sends_old) WEIR_TRY(find(step, key, &last_arrival, &held));
    if (last_arrival < 0) return weir_step_lookup(step, 0, at, as_of_ms, row);
    *row = (weir_row){.value = held.old_value, .timestamp_ms = held.timestamp_ms};
    return WEIR_OK;
}

const weir_operator weir_coalesce_operator = {.name = "coalesce",
                                              .size = sizeof(weir_step),
                                              .process = process,
                                              .flush = flush,
                                              .lookup = lookup,
                                              .recount = weir_step_recount};
