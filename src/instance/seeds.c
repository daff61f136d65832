#include "instance/seeds.h"

#include "base/error.h"
#include "base/hash.h"
#include "worker/refusals.h"
#include <stdlib.h>

/* A receipt's key is the topic's name, then two hashes of the seed's name and the number of earlier
 * seeds with that name. Its value is the version, and then the topic's id. */
enum { FORMAT_VERSION = 1, ORDINAL_SIZE = 4, TAIL_SIZE = 8 + 8 + ORDINAL_SIZE };
enum { MOST_RETRIES = 10, BUFFER_BYTES = 16 << 20 };

typedef struct target {
    const weir_catalog_entry *entry;
    weir_bytes receipt; /* the value of each */
    bool is_blank;      /* it has never held a record, so receipts are of an earlier topic */
} target;

typedef struct pending_seed {
    const weir_seed *seed;
    size_t target;
    uint8_t *key;
    size_t key_size;
    bool is_written;
} pending_seed;

typedef struct seeding {
    const weir_catalog *catalog;
    weir_transport *transport;
    weir_error **error;
    weir_arena arena;
    target *targets; /* by topic; the last is that of the receipts */
    weir_topic *topics;
    size_t topic_count;
    pending_seed *seeds;   /* in the order given */
    pending_seed **sorted; /* by key */
    size_t count;
    weir_message *stale; /* deletes of the receipts of blank targets */
    size_t stale_count;
    weir_client *client;
} seeding;

static weir_bytes key_of(const pending_seed *e) {
    return weir_bytes_of(e->key, e->key_size);
}

static const weir_topic *receipts(const seeding *s) {
    return &s->topics[s->topic_count - 1];
}

/* ---- Listing them ---- */

static bool add_target(seeding *s, const weir_catalog_entry *entry, weir_topic_role role) {
    const weir_topic_description *found = entry->found;
    char *receipt = weir_arena_format(&s->arena, "%c%s", FORMAT_VERSION, found->id);
    s->targets[s->topic_count] = (target){entry, weir_bytes_text(receipt), false};
    s->topics[s->topic_count] = (weir_topic){.name = entry->name,
                                             .index = s->topic_count,
                                             .role = role,
                                             .partition_count = found->partition_count,
                                             .max_message_bytes = weir_topic_message_bytes(found)};
    s->topic_count++;
    return receipt != NULL;
}

/* `topic_count` if there is none. */
static size_t find_target(const seeding *s, weir_bytes name) {
    size_t i = 0;
    while (i < s->topic_count && !weir_bytes_equal(weir_bytes_text(s->topics[i].name), name)) i++;
    return i;
}

static bool add_entry(seeding *s, const weir_seed *seed) {
    weir_bytes topic = weir_bytes_text(seed->topic);
    pending_seed *e = s->sorted[s->count] = &s->seeds[s->count];
    s->count++;
    *e = (pending_seed){
        .seed = seed, .target = find_target(s, topic), .key_size = topic.size + TAIL_SIZE};
    e->key = weir_arena_alloc(&s->arena, e->key_size, 1);
    if (!e->key) return false;
    memcpy(e->key, topic.data, topic.size);
    for (size_t i = 0; i < 2; i++)
        weir_put_i64(e->key + topic.size + 8 * i, (int64_t)weir_hash(seed->name, i));
    return true;
}

static int compare_entries(const void *left, const void *right) {
    const pending_seed *a = *(pending_seed *const *)left;
    const pending_seed *b = *(pending_seed *const *)right;
    int order = weir_bytes_compare(key_of(a), key_of(b));
    return order ? order : (a > b) - (a < b);
}

static void number_namesakes(seeding *s) {
    qsort(s->sorted, s->count, sizeof(pending_seed *), compare_entries);
    for (size_t i = 1, first = 0; i < s->count; i++) {
        pending_seed *e = s->sorted[i];
        if (!weir_bytes_equal(key_of(s->sorted[first]), key_of(e))) first = i;
        weir_put_u32(e->key + e->key_size - ORDINAL_SIZE, (uint32_t)(i - first));
    }
}

static bool list(seeding *s) {
    const weir_catalog *catalog = s->catalog;
    const weir_graph *graph = catalog->layout->graph;
    s->targets = weir_arena_alloc(&s->arena, catalog->count, sizeof *s->targets);
    s->topics = weir_arena_alloc(&s->arena, catalog->count, sizeof *s->topics);
    s->seeds = weir_arena_alloc(&s->arena, graph->seed_count, sizeof *s->seeds);
    s->sorted = weir_arena_alloc(&s->arena, graph->seed_count, sizeof(pending_seed *));
    bool made = s->targets && s->topics && s->seeds && s->sorted;
    for (size_t i = 0; made && i < catalog->count; i++)
        if (catalog->entries[i].seed) made = add_target(s, &catalog->entries[i], WEIR_ROLE_SINK);
    made = made && add_target(s, catalog->receipts, WEIR_ROLE_CHANGELOG);
    for (size_t i = 0; made && i < graph->seed_count; i++) made = add_entry(s, &graph->seeds[i]);
    if (made) number_namesakes(s);
    return made;
}

/* ---- Reading receipts ---- */

static int compare_key(const void *key, const void *item) {
    return weir_bytes_compare(*(const weir_bytes *)key, key_of(*(pending_seed *const *)item));
}

static weir_status note_stale(seeding *s, weir_bytes key) {
    s->stale = weir_arena_grow(&s->arena, s->stale, s->stale_count, sizeof *s->stale);
    key.data = weir_arena_copy(&s->arena, key.data, key.size);
    if (!s->stale || !key.data) return weir_fail_memory(s->error);
    s->stale[s->stale_count++] = (weir_message){.topic = receipts(s), .key = key};
    return WEIR_OK;
}

static weir_status read_receipt(seeding *s, const weir_message *message) {
    weir_bytes key = message->key;
    weir_bytes value = message->value;
    if (key.size <= TAIL_SIZE || (value.data && (!value.size || value.data[0] != FORMAT_VERSION)))
        return weir_fail(s->error, WEIR_INCOMPATIBLE,
                         "the record at offset %lld of topic '%s' was not written by this release "
                         "of Weir; run the release that wrote it, or choose another application id",
                         (long long)message->offset, receipts(s)->name);
    size_t index = find_target(s, weir_bytes_of(key.data, key.size - TAIL_SIZE));
    if (index == s->topic_count) return WEIR_OK;
    const target *t = &s->targets[index];
    if (t->is_blank) return value.data ? note_stale(s, key) : WEIR_OK;
    pending_seed **found = bsearch(&key, s->sorted, s->count, sizeof(pending_seed *), compare_key);
    bool has_ids = value.size > 1 && t->receipt.size > 1;
    if (found) (*found)->is_written = has_ids ? weir_bytes_equal(value, t->receipt) : !!value.data;
    return WEIR_OK;
}

static weir_status read_receipts(void *user, const weir_message *messages, size_t count) {
    for (size_t i = 0; i < count; i++) WEIR_TRY(read_receipt(user, &messages[i]));
    return WEIR_OK;
}

/* An old client cannot tell topics' ids, so a recreated topic is also known by being blank. */
static weir_status find_blanks(seeding *s) {
    for (size_t i = 0; i + 1 < s->topic_count; i++) {
        size_t count = (size_t)s->topics[i].partition_count;
        weir_partition_offset *ends = weir_arena_alloc(&s->arena, count, sizeof *ends);
        if (!ends) return weir_fail_memory(s->error);
        for (size_t p = 0; p < count; p++)
            ends[p] = (weir_partition_offset){s->topics[i].name, (int32_t)p, 0};
        WEIR_TRY(s->transport->ops->list_offsets(s->transport, WEIR_HIGH_WATERMARK, ends, count,
                                                 s->error));
        s->targets[i].is_blank = true;
        for (size_t p = 0; p < count; p++) s->targets[i].is_blank &= ends[p].offset == 0;
    }
    return WEIR_OK;
}

static weir_status count_unwritten(seeding *s, size_t *count) {
    s->stale = NULL;
    s->stale_count = *count = 0;
    for (size_t i = 0; i < s->count; i++) s->seeds[i].is_written = false;
    WEIR_TRY(find_blanks(s));
    WEIR_TRY(weir_read_whole(s->transport, receipts(s)->name, 0, read_receipts, s, s->error));
    for (size_t i = 0; i < s->count; i++) *count += !s->seeds[i].is_written;
    return WEIR_OK;
}

/* ---- Writing ---- */

static weir_status status_of(const seeding *s, weir_outcome outcome) {
    if (outcome == WEIR_OUTCOME_STOP) return weir_error_status(*s->error);
    if (outcome == WEIR_OUTCOME_REFUSED) {
        weir_refusal refusal;
        s->client->ops->get_refusal(s->client, &refusal);
        return weir_refusal_fail(&refusal, s->error);
    }
    return outcome == WEIR_OUTCOME_DONE ? WEIR_OK : WEIR_UNAVAILABLE;
}

static weir_status insist(const seeding *s, weir_outcome (*call)(weir_client *, weir_error **)) {
    weir_outcome outcome = WEIR_OUTCOME_RETRY;
    for (int i = 0; i < MOST_RETRIES && outcome == WEIR_OUTCOME_RETRY; i++)
        outcome = call(s->client, s->error);
    return status_of(s, outcome);
}

static weir_status deliver(const seeding *s, const weir_message *messages, size_t count) {
    WEIR_TRY(status_of(s, s->client->ops->produce(s->client, messages, count, s->error)));
    return insist(s, s->client->ops->flush);
}

/* Without transactions, it is the order that keeps a receipt from standing for a lost record. */
static weir_status transact(const seeding *s, const weir_message *records, size_t record_count,
                            const weir_message *notes, size_t note_count) {
    const weir_client_ops *ops = s->client->ops;
    WEIR_TRY(insist(s, ops->begin_transaction));
    weir_status status = deliver(s, records, record_count);
    if (status == WEIR_OK) status = deliver(s, notes, note_count);
    if (status == WEIR_OK) return insist(s, ops->commit_transaction);
    ops->abort_transaction(s->client, NULL); /* so that readers need not wait for it to time out */
    return status;
}

static weir_message message_of(const seeding *s, const pending_seed *e, int64_t wall_ms) {
    const weir_seed *seed = e->seed;
    const weir_topic *topic = &s->topics[e->target];
    int32_t partition = weir_partition_of(seed->partitioner, &seed->key, topic->partition_count);
    return (weir_message){.topic = topic,
                          .key = seed->key,
                          .value = seed->value,
                          .headers = seed->headers,
                          .timestamp_ms = seed->timestamp_ms < 0 ? wall_ms : seed->timestamp_ms,
                          .partition = partition < 0 ? 0 : partition};
}

static weir_status write_unwritten(seeding *s, int64_t wall_ms, size_t *count) {
    WEIR_TRY(insist(s, s->client->ops->init_producer));
    WEIR_TRY(count_unwritten(s, count)); /* S1 */
    if (*count == 0) return WEIR_OK;
    /* These commit first, since an aborted write would leave the target no longer blank. */
    if (s->stale_count) WEIR_TRY(transact(s, NULL, 0, s->stale, s->stale_count));
    weir_message *records = weir_arena_alloc(&s->arena, *count, sizeof *records);
    weir_message *notes = weir_arena_alloc(&s->arena, *count, sizeof *notes);
    if (!records || !notes) return weir_fail_memory(s->error);
    size_t at = 0;
    for (const pending_seed *e = s->seeds; e < s->seeds + s->count; e++) {
        if (e->is_written) continue;
        records[at] = message_of(s, e, wall_ms);
        notes[at++] = (weir_message){
            .topic = receipts(s), .key = key_of(e), .value = s->targets[e->target].receipt};
    }
    return transact(s, records, at, notes, at);
}

static weir_status sow(seeding *s, int64_t wall_ms, size_t *count) {
    const weir_catalog *catalog = s->catalog;
    const char *id = weir_arena_format(&s->arena, "%s-weir.seeds", catalog->application);
    if (!id || !list(s)) return weir_fail_memory(s->error);
    WEIR_TRY(count_unwritten(s, count));
    if (*count == 0) return WEIR_OK;
    weir_client_setup setup = {.group = catalog->application,
                               .anchor = catalog->anchor->name,
                               .worker_id = id,
                               .topics = s->topics,
                               .topic_count = s->topic_count,
                               .fetcher_count = 1,
                               .buffer_bytes = BUFFER_BYTES,
                               .max_batch_bytes = SIZE_MAX,
                               .wake_fd = -1,
                               .transactional = !catalog->options->at_least_once};
    for (size_t i = 0; i < s->topic_count; i++) {
        size_t limit = s->topics[i].max_message_bytes;
        if (limit > setup.max_message_bytes) setup.max_message_bytes = limit;
        if (limit < setup.max_batch_bytes) setup.max_batch_bytes = limit;
    }
    WEIR_TRY(s->transport->ops->new_client(s->transport, &setup, &s->client, s->error));
    weir_status status = write_unwritten(s, wall_ms, count);
    s->client->ops->close(s->client);
    return status;
}

weir_status weir_seeds_write(const weir_catalog *catalog, weir_transport *transport,
                             int64_t wall_ms, size_t *written, weir_error **error) {
    *written = 0;
    if (!catalog->receipts) return WEIR_OK;
    seeding s = {.catalog = catalog, .transport = transport, .error = error};
    weir_status status = sow(&s, wall_ms, written);
    weir_arena_release(&s.arena);
    return status;
}
